"""A finite MDP in NumPy, batched over seeds. The seeds are the last axis, which suits tables this small."""

import numpy as np


class NumpyMDP:
    """Plays greedy policies, with ties broken at random, and keeps their exact regret."""

    def __init__(
        self, transitions: np.ndarray, rewards: np.ndarray, horizon: int, seeds: int, seed: int
    ) -> None:
        self.states, self.actions = rewards.shape
        self.horizon, self.seeds, self.random = horizon, seeds, np.random.default_rng(seed)
        self.rewards = rewards.T[:, :, None].astype(np.float32)  # [actions, states, 1]
        self.kernel = transitions.swapaxes(0, 1).reshape(-1, self.states).astype(np.float32)
        self.sums = self.kernel.cumsum(axis=1).T[:-1].copy()
        self.gaps, self.variances = np.zeros((2, horizon, self.actions * self.states), np.float32)
        values = np.zeros(self.states)
        for h in reversed(range(horizon)):
            mean = self.kernel @ values
            q, self.variances[h] = (
                rewards.T + mean.reshape(-1, self.states),
                self.kernel @ values**2 - mean**2,
            )
            values = q.max(axis=0)
            self.gaps[h] = (values - q).ravel()
        self.regret, self.total_variance = np.zeros((2, seeds))
        self.seed_index, self.stages = np.arange(seeds), np.arange(horizon)[:, None]

    def play(self, q: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From Q[horizon, actions, states, seeds], each step's action x states + state, and next state."""
        priority = (q == values[:-1, None]) * (1 + self.random.random(q.shape, np.float32))
        best, policy = priority[:, 0], np.zeros(priority[:, 0].shape, np.intp)
        for action in range(1, self.actions):
            policy[priority[:, action] > best] = action
            best = np.maximum(best, priority[:, action])
        chosen = policy * self.states + np.arange(self.states)[:, None]

        draws = self.random.random((self.horizon, self.seeds), np.float32)
        pairs, reached = np.empty((2, self.horizon, self.seeds), np.intp)
        state = np.zeros(self.seeds, np.intp)
        for h in range(self.horizon):
            pairs[h] = pair = chosen[h, state, self.seed_index]
            reached[h] = state = np.add.reduce(self.sums.take(pair, axis=1) < draws[h])

        flat, regret = chosen * self.seeds + self.seed_index, np.zeros((self.states, self.seeds), np.float32)
        gaps = self.gaps[self.stages[:, :, None], chosen]
        for h in reversed(range(self.horizon)):
            regret = (self.kernel @ regret).take(flat[h]) + gaps[h]
        self.regret += regret[0]
        self.total_variance += self.variances[self.stages, pairs].sum(axis=0)
        return pairs, reached
