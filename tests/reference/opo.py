"""OPO in plain float64 NumPy, for classes that are linear in their parameters. It solves each fit afresh."""

import math

import numpy as np

from tests.reference.episodic import Fit, standardise


class FiniteFeatures:
    def __init__(self, features):
        self.features, self.states = features, np.arange(len(features))

    def x(self, state, action, function):
        return function @ self.features[state, action]

    def value(self, function, state):
        return function[state]


class KernelFeatures:
    """The leading eigenfunctions of a squared-exponential kernel on [0, 1], as docs/opo.md states them."""

    def __init__(self, nodes, actions, rank, lengthscale=1):
        self.states, self.actions = np.linspace(0, 1, nodes), actions
        self.weights = np.r_[0.5, np.ones(nodes - 2), 0.5] / (nodes - 1)
        gram = np.exp(-((self.states[:, None] - self.states) ** 2) / (2 * (lengthscale / rank) ** 2))
        values, vectors = np.linalg.eig(gram * self.weights)
        top = np.argsort(-values.real)[:rank]
        vectors = vectors[:, top].real
        self.basis = (vectors * np.sqrt(values[top].real / (self.weights @ vectors**2))).T
        self.mass = self.weights @ gram @ self.weights

    def x(self, state, action, function):
        start = [self.value(row, state) for row in self.basis]
        end = self.basis @ (self.weights * function) / self.mass
        return np.kron(np.eye(self.actions)[action], np.kron(start, end))

    def value(self, function, state):
        return np.interp(np.ravel(state)[0], self.states, function)


class OPO:
    """The default. `learn` gives Q[h, s, a]."""

    def __init__(self, features, actions, horizon, bonus, ridge, step_size, share_stages=False):
        self.features, self.actions, self.horizon, self.k = features, actions, horizon, 1
        self.bonus, self.ridge, self.step_size = bonus, ridge, step_size
        self.total = np.zeros((horizon, len(features.states), actions))
        self.data = [[]] * horizon if share_stages else [[] for _ in range(horizon)]

    def alpha(self):
        return self.step_size / math.sqrt(self.k)

    def policy(self):
        weights = np.exp(self.alpha() * (self.total - self.total.max(axis=2, keepdims=True)))
        return weights / weights.sum(axis=2, keepdims=True)

    def upper_bounds(self, h, function, radius):
        x = np.array(
            [[self.features.x(s, a, function) for a in range(self.actions)] for s in self.features.states]
        )
        fit = Fit(x.shape[-1], self.ridge, self.data[h])
        return fit.mean(x) + radius * fit.width(x)

    def future(self, h, values):
        """The optimistic P V, and the function that is regressed."""
        function, mean, spread = standardise(values)
        bounds = self.upper_bounds(h, function, self.bonus * math.sqrt(math.log(2 + self.k)))
        return np.clip(mean + spread * bounds, values.min(), values.max()), function

    def learn(self, states, actions, rewards):
        policy, q, values, fresh = self.policy(), np.zeros_like(self.total), np.zeros(len(rewards)), []
        for h in reversed(range(self.horizon)):
            future, function = self.future(h, values)
            q[h] = rewards + np.clip(future, 0, self.horizon - 1 - h)
            values = (policy[h] * q[h]).sum(axis=1)
            sample = (
                self.features.x(states[h], actions[h], function),
                self.features.value(function, states[h + 1]),
                1,
            )
            fresh.append((h, sample))
        for h, sample in fresh:
            self.data[h].append(sample)
        self.total += q
        self.k += 1
        return q


class PaperOPO(OPO):
    """Algorithm 1 with the alpha of Lemma 4.10 and the beta of (4.4), for R = 2 and p = 0.05."""

    def __init__(self, features, actions, horizon, episodes, log_cover, beta_scale):
        super().__init__(
            features,
            actions,
            horizon,
            None,
            1,
            math.sqrt(2 * math.log(actions) / (horizon * horizon * episodes)),
        )
        beta = 2 * horizon**2 * (log_cover + math.log(2 * horizon / 0.05))
        beta += 4 * (horizon + math.sqrt(horizon**2 / 4 * math.log(8 * episodes**2 * horizon / 0.05)))
        self.beta = beta_scale * beta

    def alpha(self):
        return self.step_size

    def future(self, h, values):
        return self.upper_bounds(h, values, math.sqrt(self.beta) + 2 * self.ball), values

    ball = 2
