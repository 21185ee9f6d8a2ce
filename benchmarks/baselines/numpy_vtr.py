"""Tabular UCRL-VTR and the default ML-VTR in NumPy, batched over seeds. They do not check their inputs."""

import math
from typing import Any

import numpy as np

from benchmarks.baselines.numpy_mdp import NumpyMDP


def _plan_tables(env: NumpyMDP) -> tuple[np.ndarray, np.ndarray]:
    q = np.zeros((env.horizon, env.actions, env.states, env.seeds), np.float32)
    return q, np.zeros((env.horizon + 1, env.states, env.seeds), np.float32)


def _predict(function: np.ndarray, tables: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`tables` is [states, 1 + states, rows, seeds]: theta, and then the inverse Gram matrix's factor."""
    products = np.einsum("pn,pqrn->qrn", function, tables)
    return products[0], np.sqrt(np.einsum("qrn,qrn->rn", products[1:], products[1:]))


def _add_samples(rows: np.ndarray, at: np.ndarray, x: np.ndarray, y: np.ndarray, variance: Any) -> np.ndarray:
    """A square-root update of weight variance^-1/2 for each seed. Returns the innovations' variances."""
    row = rows.take(at, axis=0)
    step = (x[:, None] @ row)[:, 0]
    gain = row[:, :, 1:] @ step[:, 1:, None]
    total = variance + np.einsum("nq,nq->n", step[:, 1:], step[:, 1:])
    residual = (step[:, 0] - y) / total
    step /= (total + np.sqrt(total * variance))[:, None]
    step[:, 0] = residual
    rows[at] = row - np.einsum("np,nq->npq", gain[:, :, 0], step)
    return total


class NumpyUCRLVTR:
    """Float32, with square-root updates."""

    def __init__(self, env: NumpyMDP, episodes: int, bonus: float, ridge: float) -> None:
        self.env, self.episodes, self.bonus, self.ridge = env, episodes, bonus, ridge
        self.pairs = env.states * env.actions
        self.rows = np.zeros((env.seeds, self.pairs, env.states, 1 + env.states), np.float32)
        self.rows[..., 1:] = np.eye(env.states) / math.sqrt(ridge)
        self.log_det = np.zeros(env.seeds)
        self.q, self.values = _plan_tables(env)

    def plan(self) -> tuple[np.ndarray, np.ndarray]:
        env, (tables, log_det) = self.env, self.fit()
        root = self.bonus * np.sqrt(2 * math.log(self.episodes) + log_det)
        spans = np.arange(env.horizon, 0, -1)[:, None] / 2
        radii = (math.sqrt(self.ridge * self.pairs) + spans * root).astype(np.float32)
        for h in reversed(range(env.horizon)):
            mean, width = _predict(self.values[h + 1], tables)
            q = (mean + radii[h] * width).reshape(self.q[h].shape) + env.rewards
            np.maximum.reduce(np.minimum(np.maximum(q, 0), env.horizon, out=self.q[h]), out=self.values[h])
        return self.q, self.values

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        return self.rows.transpose(2, 3, 1, 0).copy(), self.log_det

    def learn(self, pairs: np.ndarray, reached: np.ndarray) -> None:
        env, x = self.env, self.values[1:].transpose(0, 2, 1).copy()
        y, places = x[env.stages, env.seed_index, reached], env.seed_index * self.pairs + pairs
        rows = self.rows.reshape(-1, *self.rows.shape[2:])
        totals = [_add_samples(rows, places[h], x[h], y[h], 1) for h in range(env.horizon)]
        self.log_det += np.log(totals).sum(axis=0)


class NumpyGramUCRLVTR(NumpyUCRLVTR):
    """Adds a whole episode at once, to float64 Gram matrices. That is faster if there are few states."""

    def __init__(self, env: NumpyMDP, episodes: int, bonus: float, ridge: float) -> None:
        super().__init__(env, episodes, bonus, ridge)
        self.sums = np.zeros(self.rows.shape)
        self.sums[..., 1:] = ridge * np.eye(env.states)

    def fit(self) -> tuple[np.ndarray, np.ndarray]:
        """Cholesky's method on all blocks at once, which for small ones beats LAPACK's loop over them."""
        states, sums = self.env.states, self.sums.transpose(2, 3, 1, 0)
        work = np.zeros((states, 1 + 2 * states, *sums.shape[2:]))
        work[:, :states], work[:, states] = sums[:, 1:], sums[:, 0]
        work[np.arange(states), states + 1 + np.arange(states)] = 1
        log_det = np.zeros(sums.shape[2:])
        for at in range(states):
            live = slice(at, states + 2 + at)
            log_det += np.log(work[at, at] / self.ridge)
            work[at, live] /= np.sqrt(work[at, at])
            work[at + 1 :, live] -= work[at, at + 1 : states, None] * work[at, live]
        tables = np.empty((states, 1 + states, *sums.shape[2:]), np.float32)
        tables[:, 0] = np.einsum("qprn,qrn->prn", work[:, states + 1 :], work[:, states])
        tables[:, 1:] = work[:, states + 1 :].swapaxes(0, 1)
        return tables, log_det.sum(axis=0)

    def learn(self, pairs: np.ndarray, reached: np.ndarray) -> None:
        env, x = self.env, self.values[1:].transpose(2, 0, 1).astype(float)
        y = self.values[1 + env.stages, reached, env.seed_index].T
        terms = np.einsum("nhp,nhq->nhpq", x, np.concatenate([y[:, :, None], x], axis=2))
        hits = (pairs.T[:, None] == np.arange(self.pairs)[:, None]).astype(float)
        self.sums += (hits @ terms.reshape(env.seeds, env.horizon, -1)).reshape(self.sums.shape)


def _standardise(values: np.ndarray) -> tuple[np.ndarray, ...]:
    """Along the last axis but one. Returns the result, the mean, the range, and the range's two ends."""
    low, high = np.minimum.reduce(values, -2), np.maximum.reduce(values, -2)
    mean, spread = np.add.reduce(values, -2) / values.shape[-2], high - low
    return (values - mean[..., None, :]) / (spread + (spread == 0))[..., None, :], mean, spread, low, high


class NumpyMLVTR:
    """Float32, with square-root updates."""

    def __init__(
        self, env: NumpyMDP, episodes: int, radius: float, prior: float, gamma: float, levels: int
    ) -> None:
        self.env, self.radius, self.gamma, self.k = env, radius, gamma, 0
        self.scales = (2.0 ** np.arange(-levels, 0)).astype(np.float32)
        # A row for each seed, pair and level, so that a step's rows are cheap to gather.
        self.rows = np.zeros(
            (env.seeds, env.states * env.actions, levels, env.states, 1 + env.states), np.float32
        )
        self.rows[..., 1:] = np.eye(env.states) * (prior / (radius * self.scales))[:, None, None]
        self.q, self.values = _plan_tables(env)
        self.functions = np.zeros((env.horizon, env.states, env.seeds), np.float32)

    def plan(self) -> tuple[np.ndarray, np.ndarray]:
        env, self.k = self.env, self.k + 1
        self.radii = self.radius * math.sqrt(math.log(2 + self.k)) * self.scales[:, None, None]
        tables = self.rows.transpose(3, 4, 2, 1, 0).reshape(env.states, 1 + env.states, -1, env.seeds).copy()
        shape = len(self.scales), -1, env.seeds
        for h in reversed(range(env.horizon)):
            self.functions[h], centre, spread, low, high = _standardise(self.values[h + 1])
            mean, width = _predict(self.functions[h], tables)
            bound = np.minimum.reduce(mean.reshape(shape) + self.radii * width.reshape(shape))
            future = np.minimum(np.maximum(centre + spread * bound, low), high)
            np.minimum(future.reshape(self.q[h].shape) + env.rewards, env.horizon, out=self.q[h])
            np.maximum.reduce(self.q[h], out=self.values[h])
        return self.q, self.values

    def learn(self, pairs: np.ndarray, reached: np.ndarray) -> None:
        env, seeds, levels = self.env, self.env.seed_index, len(self.scales)
        squares, centre, spread, _, most = _standardise(self.functions**2)
        x = np.stack([self.functions, squares], axis=1).transpose(0, 3, 1, 2).copy()  # [H, seeds, 2, states]
        y = x[env.stages, seeds, :, reached]
        blocks = self.rows.reshape(-1, *self.rows.shape[2:])
        places = seeds * self.rows.shape[1] + pairs

        products = (x[:, :, None] @ blocks.take(places, axis=0)).transpose(4, 3, 2, 0, 1).copy()
        bonus = self.radii * np.sqrt(np.einsum("qglhn,qglhn->glhn", products[1:], products[1:]))
        lower, upper = (products[0] - bonus).max(axis=1), (products[0] + bonus).min(axis=1)
        nearest = np.clip(0, np.minimum(lower[0], upper[0]), np.maximum(lower[0], upper[0]))
        noise = np.sqrt(np.maximum(np.minimum(centre + spread * upper[1], most) - nearest**2, 0))
        noises = np.stack([noise, 2 * np.sqrt(most) * noise / (spread + (spread == 0))], axis=-1)
        quiet = np.searchsorted(self.scales[:-1], noises)

        rows, numbers = blocks.reshape(-1, *blocks.shape[2:]), np.arange(levels)[:, None, None]
        thresholds, both = (self.scales[:, None, None] / self.gamma) ** 2, np.arange(2)
        for h in range(env.horizon):
            whitened = (x[h, :, None] @ blocks.take(places[h], axis=0))[..., 1:]
            squared = np.einsum("nlgq,nlgq->lng", whitened, whitened)
            level = np.maximum(np.maximum.reduce((squared > thresholds) * numbers), quiet[h])
            threshold = thresholds[level, 0, 0]
            noise_variance = (
                np.maximum(squared[level, seeds[:, None], both], threshold) / threshold
            )  # 1 / w^2
            for g in range(2):
                at = places[h] * levels + level[:, g]
                _add_samples(rows, at, x[h, :, g], y[h, :, g], noise_variance[:, g])
