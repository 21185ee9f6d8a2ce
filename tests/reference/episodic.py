"""ML-VTR and its comparators in plain float64 NumPy. They keep every sample, and solve each fit afresh.

Each has `plan()`, which gives Q[h, s, a], and `learn(states, actions)`. Features are dense: phi[s, a, s'].
"""

import itertools
import math

import numpy as np

from tests.reference.ucb_mlr import adalevel


def one_hot_features(states, actions):
    return np.eye(states * actions * states).reshape(states, actions, states, -1)


def optimal_q(transitions, rewards, horizon):
    q = np.zeros((horizon + 1, *transitions.shape[:2]))
    for h in reversed(range(horizon)):
        q[h] = np.broadcast_to(rewards, q[1:].shape)[h] + transitions @ q[h + 1].max(axis=1)
    return q[:-1]


def policy_values(transitions, rewards, table):
    values = np.zeros(len(transitions))
    for h in reversed(range(len(table))):
        values = (table[h] * (np.broadcast_to(rewards, table.shape)[h] + transitions @ values)).sum(axis=1)
    return values


class Fit:
    """Weighted ridge regression on the samples as they were when it was made."""

    def __init__(self, dim, ridge, samples):
        self.gram, moment = ridge * np.eye(dim), np.zeros(dim)
        if samples:
            inputs, targets, weights = map(np.array, zip(*samples, strict=True))
            self.gram += inputs.T @ (weights[:, None] ** 2 * inputs)
            moment += inputs.T @ (weights**2 * targets)
        self.inverse = np.linalg.inv(self.gram)
        self.theta = np.linalg.solve(self.gram, moment)

    def mean(self, x):
        return x @ self.theta

    def width(self, x):
        return np.sqrt(((x @ self.inverse) * x).sum(axis=-1))


class Agent:
    def __init__(self, features, rewards, horizon, episodes, norm):
        self.features, self.rewards, self.horizon = features, rewards, horizon
        self.episodes, self.norm, self.dim, self.k = episodes, norm, features.shape[-1], 1

    def x(self, function):
        return np.einsum("satd,t->sad", self.features, function)

    def induct(self, future, cap):
        self.q = np.zeros((self.horizon + 1, *self.rewards.shape))
        for h in reversed(range(self.horizon)):
            self.q[h] = np.clip(self.rewards + future(h, self.q[h + 1].max(axis=1)), 0, cap(h))
        return self.q[:-1]

    def steps(self, states, actions):
        self.k += 1
        return zip(states[:-1], actions, states[1:], self.q[1:].max(axis=2), strict=True)


class PaperMLVTR(Agent):
    """Algorithm 3 with the constants of appendix C. The rewards must already sum to at most 1."""

    def __init__(self, *problem, alpha=None, gamma=None, beta_scale=1.0):
        super().__init__(*problem)
        total = self.episodes * self.horizon
        self.log_cover = self.dim * math.log(1 + 2 * math.sqrt(self.dim) * total)
        self.alpha = alpha or self.log_cover**2 / total
        self.gamma, self.beta_scale = gamma or math.sqrt(self.log_cover), beta_scale
        self.penalty = self.alpha**2 * self.log_cover
        self.epsilon = max(self.penalty, 1) / total
        self.data = {level: [] for level in range(1, max(1, math.ceil(math.log2(1 / self.alpha))) + 1)}

    def fits(self):
        ridge = self.penalty / (2 * self.norm) ** 2
        return {level: Fit(self.dim, ridge, samples) for level, samples in self.data.items()}

    def beta(self, level):
        steps = self.k * self.horizon
        iota = 16 * (self.log_cover + math.log(16 * steps**2 * (math.log(2 * steps) + 2) / 0.05))
        beta = 2**level * self.alpha * (3 * math.sqrt(iota) + 2 * iota / self.gamma)
        beta = self.beta_scale * (beta + math.sqrt(12 * steps * self.epsilon)) + math.sqrt(self.penalty)
        return math.sqrt(beta**2 + self.penalty)

    def plan(self):
        self.frozen = {level: (fit, self.beta(level)) for level, fit in self.fits().items()}

        def future(h, values):
            x = self.x(values)
            bounds = [
                np.clip(fit.mean(x), 0, 1) + np.minimum(1, beta * fit.width(x))
                for fit, beta in self.frozen.values()
            ]
            return np.min(bounds, axis=0)

        return self.induct(future, lambda h: 1)

    def learn(self, states, actions):
        placed = []
        for state, action, reached, values in self.steps(states, actions):
            z, z2 = self.x(values)[state, action], self.x(values**2)[state, action]
            variance = min(
                np.clip(second.mean(z2), 0, 1)
                - np.clip(first.mean(z), 0, 1) ** 2
                + min(1, 2 * beta * first.width(z))
                + min(1, second_beta * second.width(z2))
                for (first, beta), (second, second_beta) in itertools.product(self.frozen.values(), repeat=2)
            )
            noise, running = math.sqrt(np.clip(variance, 0, 1)), self.fits()
            for x, y, bound in ((z, values[reached], noise), (z2, values[reached] ** 2, 2 * noise)):
                widths = {level: fit.width(x) for level, fit in running.items()}
                level, weight = adalevel(widths, bound, self.alpha, self.gamma)
                if level:
                    self.data[level].append((x, y, weight))
                placed.append((level, weight))
        return np.reshape(placed, (-1, 2, 2))


def standardise(values):
    spread = np.ptp(values)
    return ((values - values.mean()) / spread if spread else 0 * values), values.mean(), spread


class MLVTR(Agent):
    """The default, as docs/ml-vtr.md states it."""

    def __init__(self, *problem, radius, prior, gamma, levels):
        super().__init__(*problem)
        self.radius, self.prior, self.gamma = radius, prior, gamma
        self.scales = {level: 2.0 ** (level - 1 - levels) for level in range(1, levels + 1)}
        self.data = {level: [] for level in self.scales}

    def fits(self):
        return {
            level: Fit(self.dim, (self.radius * scale / self.prior / self.norm) ** 2, self.data[level])
            for level, scale in self.scales.items()
        }

    def interval(self, x):
        means = np.array([fit.mean(x) for fit, _ in self.frozen])
        bonuses = np.array([beta * fit.width(x) for fit, beta in self.frozen])
        return (means - bonuses).max(axis=0), (means + bonuses).min(axis=0)

    def plan(self):
        radius = self.radius * math.sqrt(math.log(2 + self.k))
        self.frozen = [(fit, radius * self.scales[level]) for level, fit in self.fits().items()]

        def future(h, values):
            u, mean, spread = standardise(values)
            return np.clip(mean + spread * self.interval(self.x(u))[1], values.min(), values.max())

        return self.induct(future, lambda h: self.horizon)

    def learn(self, states, actions):
        placed = []
        for state, action, reached, values in self.steps(states, actions):
            u = standardise(values)[0]
            u2, mean, spread = standardise(u**2)
            z, z2 = self.x(u)[state, action], self.x(u2)[state, action]
            low, high = sorted(self.interval(z))
            least = 0 if low <= 0 <= high else min(low**2, high**2)
            noise = math.sqrt(max(0, min(mean + spread * self.interval(z2)[1], max(u**2)) - least))
            second_noise, running = 2 * max(abs(u)) * noise / (spread or 1), self.fits()
            for x, y, bound in ((z, u[reached], noise), (z2, u2[reached], second_noise)):
                widths = {level: fit.width(x) for level, fit in running.items()}
                level, weight = adalevel(widths, bound, self.scales[1] / 2, self.gamma)
                if not level:
                    level, weight = (
                        min(at for at, scale in self.scales.items() if min(bound, 0.5) <= scale),
                        1,
                    )
                self.data[level].append((x, y, weight))
                placed.append((level, weight))
        return np.reshape(placed, (-1, 2, 2))


class UCRLVTR(Agent):
    def __init__(self, *problem, bonus, ridge):
        super().__init__(*problem)
        self.bonus, self.ridge, self.data = bonus, ridge, []

    def plan(self):
        fit = Fit(self.dim, self.ridge, self.data)
        root = math.sqrt(2 * math.log(self.episodes) + np.linalg.slogdet(fit.gram / self.ridge)[1])

        def future(h, values):
            radius = math.sqrt(self.ridge) * self.norm + self.bonus * (self.horizon - h) / 2 * root
            return fit.mean(self.x(values)) + radius * fit.width(self.x(values))

        return self.induct(future, lambda h: self.horizon)

    def learn(self, states, actions):
        for state, action, reached, values in self.steps(states, actions):
            self.data.append((self.x(values)[state, action], values[reached], 1))


class UCRLWVTR(Agent):
    def __init__(self, *problem, bonus, ridge, alpha, gamma, moments):
        super().__init__(*problem)
        self.beta, self.ridge, self.alpha, self.gamma = bonus, ridge, alpha, gamma
        self.data = [[] for _ in range(moments)]

    def plan(self):
        self.frozen = [Fit(self.dim, self.ridge, samples) for samples in self.data]
        fit = self.frozen[0]
        return self.induct(lambda h, v: fit.mean(self.x(v)) + self.beta * fit.width(self.x(v)), lambda h: 1)

    def learn(self, states, actions):
        for state, action, reached, values in self.steps(states, actions):
            x = [self.x(values ** (2**m))[state, action] for m in range(len(self.data))]
            for m, samples in enumerate(self.data):
                variance = 1
                if m + 1 < len(self.data):
                    own, higher = self.frozen[m : m + 2]
                    variance = np.clip(higher.mean(x[m + 1]), 0, 1) - np.clip(own.mean(x[m]), 0, 1) ** 2
                    variance += min(1, 2 * self.beta * own.width(x[m]))
                    variance += min(1, self.beta * higher.width(x[m + 1]))
                uncertainty = self.gamma**2 * Fit(self.dim, self.ridge, samples).width(x[m])
                samples.append(
                    (x[m], values[reached] ** (2**m), max(variance, self.alpha**2, uncertainty) ** -0.5)
                )


class UCRLAVE(Agent):
    def __init__(self, *problem, bonus, ridge, layers, threshold, delta):
        super().__init__(*problem)
        self.bonus, self.penalty, self.threshold, self.delta = bonus, ridge / self.norm**2, threshold, delta
        self.data = {layer: [] for layer in range(1, layers + 1)}

    def fit(self, layer):
        return Fit(self.dim, 4.0**-layer * self.penalty, self.data[layer])

    def beta(self, layer):
        fit, g = self.fit(layer), math.log(4 * (self.k * self.horizon) ** 2 * len(self.data) / self.delta)
        loss = sum((w * (y - fit.mean(x))) ** 2 for x, y, w in self.data[layer])
        loss += 4.0**-layer * self.penalty * fit.theta @ fit.theta
        variance = 8 * loss if 2**layer >= self.threshold * math.sqrt(g) else len(self.data[layer])
        inner = (8 * variance + 8 * g + 2.0 ** (5 - 2 * layer) * self.penalty * self.norm**2) * g
        return 2.0**-layer * (
            self.bonus * (16 * math.sqrt(inner) + 6 * g) + math.sqrt(self.penalty) * self.norm
        )

    def plan(self):
        layers = [(self.fit(layer), self.beta(layer)) for layer in self.data]

        def future(h, values):
            x = self.x(values)
            return np.min([fit.mean(x) + beta * fit.width(x) for fit, beta in layers], axis=0)

        return self.induct(future, lambda h: 1)

    def learn(self, states, actions):
        for state, action, reached, values in self.steps(states, actions):
            x = self.x(values)[state, action]
            for layer, samples in self.data.items():
                if (width := self.fit(layer).width(x)) >= 2.0**-layer:
                    samples.append((x, values[reached], 2.0**-layer / width))
                    break


class UCBVI(Agent):
    """`kind` is "hoeffding" or "bernstein" for the paper's rule, and None for the simplified bonus."""

    def __init__(self, *problem, bonus, kind=None, delta=None):
        super().__init__(*problem)
        states, actions = self.rewards.shape
        self.scale, self.kind, self.delta = bonus, kind, delta
        self.counts, self.visits = np.zeros((states, actions, states)), np.zeros((self.horizon, states))
        self.q = np.full((self.horizon, states, actions), float(self.horizon))

    def future(self, h, values, counts):
        n, (states, actions), horizon = counts.sum(), self.rewards.shape, self.horizon
        if n == 0:
            return math.inf
        p = counts / n
        if self.kind is None:
            return p @ values + self.scale * (n**-0.5 + (horizon - h) / n)
        g = math.log(5 * states * actions * self.episodes * horizon / self.delta)
        if self.kind == "hoeffding":
            return p @ values + self.scale * 7 * horizon * g / math.sqrt(n)
        terms = [1e4 * horizon**3 * states**2 * actions * g**2 / m if m else math.inf for m in self.visits[h]]
        bonus = math.sqrt(8 * g * (p @ (values - p @ values) ** 2) / n) + 14 * horizon * g / (3 * n)
        return p @ values + self.scale * (bonus + math.sqrt(8 * (p @ np.minimum(terms, horizon**2)) / n))

    def plan(self):
        last = self.q
        return self.induct(
            lambda h, values: np.array([[self.future(h, values, row) for row in own] for own in self.counts]),
            lambda h: last[h] if self.kind else self.horizon - h,
        )

    def learn(self, states, actions):
        for h, (state, action, reached, _) in enumerate(self.steps(states, actions)):
            self.counts[state, action, reached] += 1
            self.visits[h, reached] += 1


class AdaptiveVTR(Agent):
    """As docs/adaptive.md states it."""

    def __init__(self, *problem, radius, prior, gamma):
        super().__init__(*problem)
        self.radius, self.ridge, self.gamma, self.samples = (
            radius,
            (radius / prior / self.norm) ** 2,
            gamma,
            [],
        )

    def plan(self):
        self.fit, beta = (
            Fit(self.dim, self.ridge, self.samples),
            self.radius * math.sqrt(math.log(2 + self.k)),
        )

        def future(h, values):
            u, mean, spread = standardise(values)
            bound = self.fit.mean(self.x(u)) + beta * self.fit.width(self.x(u))
            return np.clip(mean + spread * bound, values.min(), values.max())

        return self.induct(future, lambda h: self.horizon)

    def learn(self, states, actions):
        weights = []
        for state, action, reached, values in self.steps(states, actions):
            u = standardise(values)[0]
            basis = np.column_stack([np.ones_like(u), u])
            level, slope = np.linalg.lstsq(basis, u**2, rcond=None)[0]
            w = 4 * (u**2 - level - slope * u)
            z, z2 = self.x(u)[state, action], self.x(w)[state, action]
            square = level + slope * self.fit.mean(z) + self.fit.mean(z2) / 4
            variance = np.clip(square - self.fit.mean(z) ** 2, 0, 0.25)
            running = Fit(self.dim, self.ridge, self.samples)
            for x, y in ((z, u[reached]), (z2, w[reached])):
                self.samples.append((x, y, (variance + self.gamma * running.width(x) + 1e-4) ** -0.5))
            weights.append(self.samples[-2][2])
        return weights
