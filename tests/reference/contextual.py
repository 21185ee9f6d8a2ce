"""AdaptiveUCB and the contextual comparators in plain float64 NumPy. They solve each fit afresh.

Rewards are in [0, 1]. Each has `choose(features)`, which gives the scores and each arm's chance of being
played, and `learn(x, reward, variance)`.
"""

import math

import numpy as np

from tests.reference.episodic import Fit


def with_constant(x):
    return np.concatenate([x, np.ones_like(x[..., :1])], axis=-1)


def best_of(scores):
    tied = np.isclose(scores, scores.max(), rtol=1e-13, atol=0)
    return tied / tied.sum()


class AdaptiveUCB:
    """As docs/adaptive.md states it."""

    def __init__(self, dim, rounds, *, radius, ridge, caution):
        self.caution = caution
        self.dim, self.rounds, self.radius, self.ridge = dim, rounds, radius, ridge
        self.samples, self.rewards, self.shares, self.surprises = [], [], [], []
        self.shape, self.shock, self.censored, self.heavy_rounds = np.eye(dim + 1), 0, 0, 0

    @property
    def variance(self):
        return np.average(self.surprises, weights=self.shares) if self.shares else 0.0

    @property
    def noise(self):
        return self.variance + 0.016**2 * 3 / (3 + sum(self.shares))

    def choose(self, features):
        fit, t = Fit(self.dim + 1, self.ridge, self.samples), len(self.samples) + 1
        mean, width = fit.mean(with_constant(features)), fit.width(with_constant(features))
        shock = self.shock if any(abs(y) < 0.5 for y in self.rewards) else 0
        shock = max(shock, self.caution)
        squared_error = self.noise * width**2 + ((self.ridge / 8 + 3 * shock / 4) * width**2) ** 2
        trust = 0.014**2 * t / (0.014**2 * t + squared_error)
        centre, horizon = sum(self.rewards) / (t - 1 + 16), max(t, self.rounds)
        error = np.sqrt(trust * squared_error)
        margin = np.maximum(error / 2, error - 1.5 * math.sqrt(self.noise / horizon))
        scores = (
            0.5 + centre + trust * (mean - centre) + self.radius * math.sqrt(math.log(1 + horizon)) * margin
        )
        return scores, best_of(scores)

    def learn(self, x, reward, variance):
        fit, y = Fit(self.dim + 1, self.ridge, self.samples), reward - 0.5
        mean, width = fit.mean(with_constant(x)), fit.width(with_constant(x))
        self.rewards.append(y)
        if abs(y) == 0.5 and mean / y > 1:
            y, self.censored = mean, self.censored + 1
        z = np.append(x, 0.2) / math.hypot(*x, 0.2)
        relative = z @ self.shape @ z + 0.03
        self.samples.append((with_constant(x), y, relative**-0.5))
        self.shares.append(relative / (relative + width**2))
        self.surprises.append((y - mean) ** 2 / (relative + width**2))
        residual = (
            2 * self.shares[-1] ** 2 * math.sqrt(1 - self.shares[-1]) * abs(y - mean) if 0 < reward < 1 else 1
        )
        self.shock = max(0.99 * self.shock, residual / max(relative, 1))
        if 0 < reward < 1:
            kurtosis = np.average(np.square(self.surprises), weights=self.shares) / self.variance**2
            self.heavy_rounds += kurtosis > 10
            rate = 0.25 * self.shares[-1] / (1 + sum(self.shares) / 200)
            rate *= self.variance / self.noise * min(1, 10 / kurtosis) ** 2
            pull = np.outer(self.shape @ z, self.shape @ z) / relative
            self.shape += rate * (self.surprises[-1] / self.variance - 1) * pull


class SAVE:
    def __init__(self, dim, rounds, *, bonus, ridge, layers, threshold, delta):
        self.dim, self.bonus, self.ridge, self.threshold, self.delta = dim, bonus, ridge, threshold, delta
        self.data, self.t, self.layer = {layer: [] for layer in range(1, layers + 1)}, 0, None
        self.greedy_rounds = 0

    def fit(self, layer):
        return Fit(self.dim, 4.0**-layer * self.ridge, self.data[layer])

    def beta(self, layer):
        prior, samples, fit = 2.0 ** (1 - layer) * math.sqrt(self.ridge), self.data[layer], self.fit(layer)
        if not samples:
            return prior
        g0, g1 = (math.log(4 * t**2 * len(self.data) / self.delta) for t in (self.t, self.t + 1))
        loss = sum((w * (y - fit.mean(x))) ** 2 for x, y, w in samples)
        loss += 4.0**-layer * self.ridge * fit.theta @ fit.theta
        variance = loss if 2**layer >= self.threshold * math.sqrt(g1) else len(samples)
        spread = 16 * math.sqrt((8 * variance + 6 * g1 + 2.0 ** (4 - 2 * layer)) * g0) + 6 * g0
        return self.bonus * 2.0**-layer * spread + prior

    def choose(self, features):
        fits = {layer: self.fit(layer) for layer in self.data}
        bounds = [fit.mean(features) + self.beta(layer) * fit.width(features) for layer, fit in fits.items()]
        active = np.ones(len(features), bool)
        for layer, fit in fits.items():
            mean, width = fit.mean(features), fit.width(features)
            if (width[active] > 2.0**-layer).any():
                self.layer, rule = layer, width
                break
            if layer == len(fits):
                self.layer, rule, self.greedy_rounds = None, bounds[-1], self.greedy_rounds + 1
                break
            active &= mean >= mean[active].max() - 2 * 2.0**-layer * self.beta(layer)
        return np.min(bounds, axis=0), best_of(np.where(active, rule, -1e9))

    def learn(self, x, reward, variance):
        self.t += 1
        if self.layer:
            self.data[self.layer].append((x, reward, 2.0**-self.layer / self.fit(self.layer).width(x)))


class PaperWeightedOFUL:
    def __init__(self, dim, rounds, *, bonus, ridge, delta):
        self.dim, self.bonus, self.ridge, self.delta, self.samples = dim, bonus, ridge, delta, []

    def choose(self, features):
        fit, t, least = Fit(self.dim, self.ridge, self.samples), len(self.samples) + 1, self.dim**-0.5
        g = math.log(4 * t**2 / self.delta)
        spread = (
            8 * math.sqrt(self.dim * g * math.log(1 + t / (least**2 * self.dim * self.ridge))) + 4 * g / least
        )
        scores = fit.mean(features) + (self.bonus * spread + math.sqrt(self.ridge)) * fit.width(features)
        return scores, best_of(scores)

    def learn(self, x, reward, variance):
        self.samples.append((x, reward, 1 / max(math.sqrt(variance), self.dim**-0.5)))


class WeightedOFUL:
    def __init__(self, dim, rounds, *, bonus, ridge, alpha, gamma):
        self.dim, self.bonus, self.ridge, self.alpha, self.gamma, self.samples = (
            dim,
            bonus,
            ridge,
            alpha,
            gamma,
            [],
        )

    def choose(self, features):
        self.fit = Fit(self.dim + 1, self.ridge, self.samples)
        scores = (
            0.5
            + self.fit.mean(with_constant(features))
            + self.bonus * self.fit.width(with_constant(features))
        )
        return scores, best_of(scores)

    def learn(self, x, reward, variance):
        x = with_constant(x)
        noise = max(math.sqrt(variance), self.alpha, self.gamma * math.sqrt(self.fit.width(x)))
        self.samples.append((x, reward - 0.5, 1 / noise))


class SquareCB:
    def __init__(self, dim, rounds, *, ridge, gamma=None, power=None, delta=None):
        self.dim, self.rounds, self.ridge, self.samples = dim, rounds, ridge, []
        self.gamma, self.power, self.delta = gamma, power, delta

    def choose(self, features):
        arms, size = len(features), self.dim + 1
        means = np.clip(0.5 + Fit(size, self.ridge, self.samples).mean(with_constant(features)), 0, 1)
        if self.delta is None:
            gamma = self.gamma * (len(self.samples) + 1) ** self.power
        else:
            regret = size * math.log(1 + 2 * math.sqrt(2) * self.rounds)
            gamma = math.sqrt(arms * self.rounds / (regret + math.log(2 / self.delta)))
        probs = np.zeros(arms)
        for best, chance in enumerate(best_of(means)):
            own = np.where(np.arange(arms) == best, 0, 1 / (arms + gamma * (means.max() - means)))
            own[best] = 1 - own.sum()
            probs += chance * own
        return means, probs

    def learn(self, x, reward, variance):
        self.samples.append((with_constant(x), reward - 0.5, 1))


class DistUCB:
    """`means(x)` and `likelihoods(x, reward)` give a value for each candidate."""

    def __init__(self, means, likelihoods, count, rounds, *, bonus, delta):
        self.means, self.likelihoods, self.totals = means, likelihoods, np.zeros(count)
        self.beta = bonus * math.log(rounds * count / delta)

    def choose(self, features):
        self.kept = self.totals >= self.totals.max() - self.beta
        scores = np.array([self.means(x)[self.kept].max() for x in features])
        return scores, best_of(scores)

    def learn(self, x, reward, variance):
        self.totals += np.log(self.likelihoods(x, reward))
