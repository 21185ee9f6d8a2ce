"""`LinearBandit` in NumPy, batched over seeds."""

import functools

import numpy as np
from scipy.special import ndtri


@functools.cache
def normal_quantiles() -> np.ndarray:
    return ndtri((np.arange(2**16) + 0.5) / 2**16).astype(np.float32)


class NumpyLinearBandit:
    """With `coarse`, normal draws are looked up from 16 random bits, as mlr_jax's are computed."""

    def __init__(self, seeds: int, dim: int, arms: int, root: int, coarse: bool = False) -> None:
        self.rng = np.random.Generator(np.random.SFC64(root))
        self.shape, self.coarse = (seeds, arms, dim), coarse
        theta = self.rng.standard_normal((seeds, dim, 1), dtype=np.float32)
        theta[:, 0] = 0
        # In terms of the features (1, u) / sqrt(2), the mean 1/2 + u . theta / 4 is linear.
        self.theta = theta * (0.25 * 2**0.5 / np.linalg.norm(theta, axis=1, keepdims=True))
        self.theta[:, 0] = 0.5 * 2**0.5
        self.features = np.empty(self.shape, np.float32)
        self.seed_index = np.arange(seeds)
        self.regret = np.zeros(seeds)

    def observe(self) -> np.ndarray:
        features = self.features
        if self.coarse:
            bits = self.rng.bit_generator.random_raw(features.size // 4 + 1).view(np.uint16)
            np.take(normal_quantiles(), bits[: features.size].reshape(self.shape), out=features, mode="wrap")
        else:
            self.rng.standard_normal(dtype=np.float32, out=features)
        features[:, :, 0] = 0
        features *= np.sqrt(0.5 / np.einsum("skd,skd->sk", features, features))[:, :, None]
        features[:, :, 0] = 0.5**0.5
        return features

    def respond(self, actions: np.ndarray) -> np.ndarray:
        means = (self.features @ self.theta)[:, :, 0]
        played = means[self.seed_index, actions]
        self.regret += means.max(axis=1) - played
        return played + np.copysign(np.float32(0.1), self.rng.random(len(played), np.float32) - 0.5)
