"""LinUCB and the default UCB-MLR in float32 NumPy, batched over seeds.

They reuse in `update` what `select` computed, and neither check their inputs nor break ties at random.
"""

import math

import numpy as np


def _rank_one(
    factor: np.ndarray, theta: np.ndarray, whitened: np.ndarray, residual: np.ndarray, scratch: np.ndarray
) -> None:
    """The square-root update, in place."""
    variance = 1 + np.einsum("sq,sq->s", whitened, whitened)
    gain = (factor @ whitened[:, :, None])[:, :, 0]
    theta += gain * (residual / variance)[:, None]
    factor -= np.einsum("sp,sq->spq", gain / (variance + np.sqrt(variance))[:, None], whitened, out=scratch)


class NumpyLinUCB:
    def __init__(self, seeds: int, dim: int, bonus: float, ridge: float) -> None:
        self.bonus, self.seed_index = bonus, np.arange(seeds)
        self.factor = np.tile(np.eye(dim, dtype=np.float32) / ridge**0.5, (seeds, 1, 1))
        self.theta = np.zeros((seeds, dim), np.float32)
        self.scratch = np.empty_like(self.factor)

    def select(self, features: np.ndarray) -> np.ndarray:
        self.whitened = features @ self.factor
        self.means = (features @ self.theta[:, :, None])[:, :, 0]
        widths = np.sqrt(np.einsum("skq,skq->sk", self.whitened, self.whitened))
        return (self.means + self.bonus * widths).argmax(axis=1)

    def update(self, actions: np.ndarray, rewards: np.ndarray) -> None:
        played = self.seed_index, actions
        _rank_one(self.factor, self.theta, self.whitened[played], rewards - self.means[played], self.scratch)


class _Bank:
    def __init__(
        self, seeds: int, features: int, scales: np.ndarray, ridges: np.ndarray, gamma: float
    ) -> None:
        self.scales, self.gamma, self.seed_index = scales, gamma, np.arange(seeds)
        self.factor = np.tile(
            np.eye(features, dtype=np.float32) / np.sqrt(ridges)[:, None, None], (seeds, 1, 1, 1)
        )
        self.theta = np.zeros((seeds, len(scales), features), np.float32)
        self.scratch = np.empty((seeds, features, features), np.float32)
        self.numbers = np.arange(len(scales))[:, None]

    def add(self, whitened: np.ndarray, widths: np.ndarray, residuals: np.ndarray, noise: np.ndarray) -> None:
        """AdaLevel, and then the update. `widths` and `residuals` are [levels, seeds]."""
        uncertain = ((self.gamma * widths > self.scales[:, None]) * self.numbers).max(axis=0)
        level = np.maximum(uncertain, np.searchsorted(self.scales[:-1], noise))
        weight = np.minimum(1, self.scales[level] / (self.gamma * widths[level, self.seed_index]))
        chosen = self.seed_index, level
        factor, theta = self.factor[chosen], self.theta[chosen]
        residual = weight * residuals[level, self.seed_index]
        _rank_one(factor, theta, weight[:, None] * whitened[chosen], residual, self.scratch)
        self.factor[chosen], self.theta[chosen] = factor, theta


class NumpyUCBMLR:
    def __init__(
        self,
        seeds: int,
        dim: int,
        radius: float,
        variance_radius: float,
        ridge: float,
        gamma: float,
        levels: int,
    ) -> None:
        scales = (2.0 ** np.arange(-levels, 0)).astype(np.float32)
        self.dim, self.round = dim, 0
        self.unit_radii, self.second_radii = radius * scales[:, None], variance_radius * scales[:, None]
        self.mean = _Bank(seeds, dim + 1, scales, ridge * scales**2, gamma)
        self.second = _Bank(seeds, dim + 1, scales, (4 * variance_radius * scales) ** 2, gamma)
        self.seed_index = np.arange(seeds)
        self.two_valued = np.ones(seeds, bool)

    def select(self, features: np.ndarray) -> np.ndarray:
        self.round += 1
        self.radii = self.unit_radii * math.sqrt(math.log(2 + self.round / self.dim))
        self.features = np.concatenate([features, np.ones_like(features[:, :, :1])], axis=2)
        self.whitened = self.features[:, None] @ self.mean.factor
        self.widths = np.sqrt(np.einsum("slkq,slkq->slk", self.whitened, self.whitened))
        self.means = self.mean.theta @ self.features.transpose(0, 2, 1)
        return (self.means + self.radii * self.widths).min(axis=1).argmax(axis=1)

    def update(self, actions: np.ndarray, rewards: np.ndarray) -> None:
        played = self.seed_index, slice(None), actions
        # Reductions over a few levels are fastest with the seeds last.
        means, widths = self.means[played].T.copy(), self.widths[played].T.copy()
        lower = (means - self.radii * widths).max(axis=0).clip(-0.5, 0.5)
        upper = (means + self.radii * widths).min(axis=0).clip(-0.5, 0.5)
        variance = 0.25 - np.clip(0, np.minimum(lower, upper), np.maximum(lower, upper)) ** 2

        x = self.features[self.seed_index, actions]
        second_whitened = (x[:, None, None] @ self.second.factor)[:, :, 0]
        second_widths = np.sqrt(np.einsum("slq,slq->ls", second_whitened, second_whitened))
        second_means = np.einsum("slp,sp->ls", self.second.theta, x)
        second_moment = (np.maximum(second_means, 0) + self.second_radii * second_widths).min(axis=0)
        noise = np.sqrt(np.where(self.two_valued, variance, np.minimum(variance, second_moment)))
        self.two_valued &= (rewards == 0) | (rewards == 1)

        centred = rewards - 0.5
        self.mean.add(self.whitened[played], widths, centred - means, noise)
        self.second.add(
            second_whitened, second_widths, (centred - (lower + upper) / 2) ** 2 - second_means, noise
        )
