"""Kernel OPO on the continuous river, in float32 NumPy, batched over seeds. It does not check its inputs."""

import math

import numpy as np
from scipy.special import ndtr, ndtri


class NumpyRiver:
    """`ContinuousRiver` with fixed rewards. It finds the best policy in hindsight only once."""

    def __init__(self, seeds: int, seed: int, horizon: int, step: float, spread: float, nodes: int) -> None:
        self.seeds, self.horizon, self.spread, self.random = (
            seeds,
            horizon,
            spread,
            np.random.default_rng(seed),
        )
        self.nodes, self.moves = np.linspace(0, 1, nodes), np.array([-step, step])
        self.weights = np.r_[0.5, np.ones(nodes - 2), 0.5] / (nodes - 1)
        points = np.append(self.nodes, 0.05)
        targets = (points + self.moves[:, None]).clip(0, 1)
        masses = self.weights[:, None, None] * np.exp(
            -((self.nodes[:, None, None] - targets) ** 2) / (2 * spread**2)
        )
        kernel = (masses / masses.sum(axis=0)).astype(np.float32)
        self.kernel, self.first_kernel = kernel[..., :-1].reshape(nodes, -1), kernel[..., -1]
        rewards = 0.1 * np.exp(-(points**2) / 0.02) + np.exp(-((points - 1) ** 2) / 0.02)
        self.rewards, self.first_reward = np.minimum(rewards[:-1], 1).astype(np.float32), rewards[-1]
        values = np.zeros(nodes)
        for _ in range(horizon - 1):
            values = self.rewards + (values @ self.kernel).reshape(2, -1).max(axis=0)
        self.best, self.regret = self.first_reward + (values @ self.first_kernel).max(), np.zeros(seeds)
        self.seed_index = np.arange(seeds)

    def locate(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The node to the left of each state, and the share of the one to its right."""
        offsets = states * (len(self.nodes) - 1)
        left = np.minimum(offsets.astype(np.intp), len(self.nodes) - 2)
        return left, (offsets - left).astype(np.float32)

    def play(self, policy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The states and actions of each stage and seed, from a policy [horizon, seeds, actions, nodes]."""
        draws = self.random.random((self.horizon, 2, self.seeds))
        states, actions = (
            np.full((self.horizon + 1, self.seeds), 0.05),
            np.empty((self.horizon, self.seeds), np.intp),
        )
        for h in range(self.horizon):
            (left, share), right = self.locate(states[h]), policy[h, :, 1]
            chance = (1 - share) * right[self.seed_index, left] + share * right[self.seed_index, left + 1]
            if h == 0:
                first_chance = chance
            actions[h] = draws[h, 0] < chance
            target = np.minimum(np.maximum(states[h] + self.moves[actions[h]], 0), 1)
            below, above = ndtr(-target / self.spread), ndtr((1 - target) / self.spread)
            states[h + 1] = target + self.spread * ndtri(below + draws[h, 1] * (above - below))

        values = np.zeros((self.seeds, len(self.nodes)), np.float32)
        for h in range(self.horizon - 1, 0, -1):
            values = self.rewards + np.einsum(
                "sai,sai->si", policy[h], (values @ self.kernel).reshape(self.seeds, 2, -1)
            )
        stay, go = (values @ self.first_kernel).T
        self.regret += self.best - self.first_reward - stay - first_chance * (go - stay)
        return states, actions


class NumpyOPO:
    """It updates all the stages at once, and reuses the evaluation's products there."""

    def __init__(self, env: NumpyRiver, rank: int, bonus: float, ridge: float, step_size: float) -> None:
        self.env, self.rank, self.bonus, self.step_size, self.k = env, rank, bonus, step_size, 1
        gram, roots = np.exp(-((env.nodes[:, None] - env.nodes) ** 2) * rank**2 / 2), np.sqrt(env.weights)
        values, vectors = np.linalg.eigh(gram * roots[:, None] * roots)
        features = np.sqrt(values[-rank:, None]) * vectors[:, -rank:].T / roots
        self.integrator = (features * env.weights / (env.weights @ gram @ env.weights)).T.astype(np.float32)
        self.features = features.astype(np.float32)
        self.products = (self.features[:, None] * self.features).reshape(rank**2, -1)
        blocks = env.horizon - 1, env.seeds, 2
        self.factor = np.tile(np.eye(rank**2, dtype=np.float32) / np.float32(ridge**0.5), (*blocks, 1, 1))
        self.theta = np.zeros((*blocks, rank, rank), np.float32)
        self.total = np.zeros((env.horizon, env.seeds, 2, len(env.nodes)), np.float32)
        self.whitened = np.empty((*blocks, 1, rank**3), np.float32)
        self.scratch = np.empty((*blocks[:2], rank**2, rank**2), np.float32)

    def policy(self) -> np.ndarray:
        weights = np.exp(self.step_size / math.sqrt(self.k) * self.total)
        self.probs = weights / (weights[:, :, :1] + weights[:, :, 1:])
        return self.probs

    def learn(self, states: np.ndarray, actions: np.ndarray) -> None:
        env, rank, seeds = self.env, self.rank, self.env.seeds
        radius, values = self.bonus * math.sqrt(math.log(2 + self.k)), np.tile(env.rewards, (seeds, 1))
        functions = np.empty((env.horizon - 1, *values.shape), np.float32)
        means = np.empty((env.horizon - 1, seeds, 2, 1, rank), np.float32)
        for h in reversed(range(env.horizon - 1)):
            low, high, centre = (f(values, axis=1, keepdims=True) for f in (np.min, np.max, np.mean))
            np.divide(values - centre, high - low, out=functions[h])
            g = (functions[h] @ self.integrator)[:, None, None]
            whitened = np.matmul(g, self.factor[h].reshape(seeds, 2, rank, -1), out=self.whitened[h])
            whitened = whitened.reshape(seeds, 2, rank, -1)
            width = np.sqrt(np.maximum((whitened @ whitened.mT).reshape(2 * seeds, -1) @ self.products, 0))
            bound = (
                np.matmul(g, self.theta[h], out=means[h]).reshape(-1, rank) @ self.features + radius * width
            )
            future = np.minimum(np.maximum(centre + (high - low) * bound.reshape(seeds, -1), low), high)
            q = future.reshape(seeds, 2, -1) + env.rewards
            self.total[h] += q
            values = np.einsum("sai,sai->si", self.probs[h], q)
        self.total -= np.maximum(self.total[:, :, :1], self.total[:, :, 1:])
        self.k += 1

        (left, share), steps = env.locate(states[:-1]), (np.arange(env.horizon - 1)[:, None], env.seed_index)
        below, above = self.features.T[left[:-1]], self.features.T[left[:-1] + 1]
        f, played = below + share[:-1, :, None] * (above - below), (*steps, actions[:-1])
        y = (1 - share[1:]) * functions[*steps, left[1:]] + share[1:] * functions[*steps, left[1:] + 1]
        direction = (f[:, :, None] @ self.whitened[played].reshape(*y.shape, rank, -1))[:, :, 0]
        variance, factor = 1 + np.einsum("hsp,hsp->hs", direction, direction), self.factor[played]
        gain = (factor @ direction[..., None])[..., 0]
        step = (y - np.einsum("hsi,hsi->hs", means[played][:, :, 0], f)) / variance
        self.theta[played] += (step[..., None] * gain).reshape(*y.shape, rank, rank)
        gain /= (variance + np.sqrt(variance))[..., None]
        factor -= np.einsum("hsp,hsq->hspq", gain, direction, out=self.scratch)
        self.factor[played] = factor
