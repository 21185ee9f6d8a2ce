"""Algorithms 1 and 2 in plain float64 NumPy. They keep every sample, and solve each fit afresh."""

import itertools
import math

import numpy as np


def adalevel(widths, noise, alpha, gamma):
    """Algorithm 2. `widths` maps each level, from 1, to its D."""
    noise = min(noise, 2 ** max(widths) * alpha)
    uncertain = [level for level in widths if gamma * widths[level] > 2**level * alpha]
    if not uncertain:
        return 0, 0.0
    level = max(uncertain)
    if noise <= 2**level * alpha:
        return level, 2**level * alpha / (gamma * widths[level])
    return min(higher for higher in widths if higher > level and noise <= 2**higher * alpha), 1.0


class Regression:
    def __init__(self, ridge):
        self.ridge, self.samples = ridge, []

    def at(self, x):
        """The prediction and the width."""
        gram, moment = self.ridge * np.eye(len(x)), np.zeros(len(x))
        if self.samples:
            inputs, targets, weights = map(np.array, zip(*self.samples, strict=True))
            gram += inputs.T @ (weights[:, None] ** 2 * inputs)
            moment += inputs.T @ (weights**2 * targets)
        return x @ np.linalg.solve(gram, moment), math.sqrt(x @ np.linalg.solve(gram, x))


class TheoremBank:
    """One bank with the constants of appendix B, for R = 1 and a linear class of norm at most 1."""

    def __init__(self, parameters, feature_norm, rounds, variance_cap, alpha, gamma, beta_scale):
        self.log_cover = parameters * math.log(1 + 2 * feature_norm * rounds)
        self.alpha = alpha or math.sqrt(self.log_cover * self.log_cover / rounds)
        self.gamma = gamma or math.sqrt(self.log_cover)
        self.penalty = self.alpha**2 * self.log_cover
        self.epsilon = max(self.penalty / rounds, 1 / rounds)
        self.variance_cap, self.beta_scale = variance_cap, beta_scale
        count = max(1, math.ceil(math.log2(1 / self.alpha)))
        self.levels = {level: Regression(self.penalty / 4) for level in range(1, count + 1)}

    def estimates(self, x, t):
        """Each level's clipped prediction and bonus."""
        inner = 2 * t**2 * max(1, math.log(self.variance_cap * t) + 2) * (math.log(1) + 2) / 0.05
        iota = 16 * (self.log_cover + math.log(inner))
        result = []
        for level, regression in self.levels.items():
            beta = 2**level * self.alpha * (3 * math.sqrt(iota) + 2 * iota / self.gamma)
            beta = self.beta_scale * (beta + math.sqrt(6 * t * self.epsilon)) + math.sqrt(self.penalty)
            prediction, width = regression.at(x)
            result.append((min(max(prediction, 0), 1), math.sqrt(beta**2 + self.penalty) * width))
        return result

    def add(self, x, y, noise):
        widths = {level: regression.at(x)[1] for level, regression in self.levels.items()}
        level, weight = adalevel(widths, noise, self.alpha, self.gamma)
        if level:
            self.levels[level].samples.append((x, y, weight))
        return level, weight


class PaperUCBMLR:
    """Algorithm 1, with F linear in x and G linear in the outer product of x."""

    def __init__(self, dim, rounds, alpha=None, gamma=None, beta_scale=1.0):
        self.f = TheoremBank(dim, 1, rounds, 0.25, alpha, gamma, beta_scale)
        self.g = TheoremBank(dim * (dim + 1) // 2, 1, rounds, 4 * 0.25, alpha, gamma, beta_scale)
        self.t = 1

    def score(self, x):
        return min(f + min(1, bonus) for f, bonus in self.f.estimates(x, self.t))

    def update(self, x, y):
        squares = np.outer(x, x).ravel()
        pairs = itertools.product(self.f.estimates(x, self.t), self.g.estimates(squares, self.t))
        bounds = [g - f**2 + min(1, 2 * f_bonus) + min(1, g_bonus) for (f, f_bonus), (g, g_bonus) in pairs]
        variance = max(0, min(0.25, *bounds))
        self.t += 1
        return variance, *self.f.add(x, y, variance**0.5), *self.g.add(squares, y**2, 2 * variance**0.5)


class PracticalUCBMLR:
    """The default agent, from the equations in docs/ucb-mlr.md."""

    def __init__(self, radius, variance_radius, ridge, gamma, levels):
        self.radius, self.variance_radius, self.gamma = radius, variance_radius, gamma
        self.alpha = 2.0 ** -(levels + 1)
        self.scales = {level: 2**level * self.alpha for level in range(1, levels + 1)}
        self.f = {at: Regression(ridge * s**2) for at, s in self.scales.items()}
        self.g = {at: Regression((4 * variance_radius * s) ** 2) for at, s in self.scales.items()}
        self.two_valued, self.t = True, 1

    def intervals(self, x):
        for level, regression in self.f.items():
            prediction, width = regression.at(np.append(x, 1))
            bonus = self.radius * math.sqrt(math.log(2 + self.t / len(x))) * self.scales[level] * width
            yield 0.5 + prediction - bonus, 0.5 + prediction + bonus

    def score(self, x):
        return min(upper for _, upper in self.intervals(x))

    def update(self, x, y):
        lowers, uppers = zip(*self.intervals(x), strict=True)
        low, high = sorted(np.clip([max(lowers), min(uppers)], 0, 1))
        variance = 0.25 if low <= 0.5 <= high else max(low * (1 - low), high * (1 - high))
        if not self.two_valued:
            for level, regression in self.g.items():
                prediction, width = regression.at(np.append(x, 1))
                bonus = self.variance_radius * self.scales[level] * width
                variance = min(variance, max(prediction, 0) + bonus)
        self.two_valued &= y in (0, 1)
        self.t += 1
        mean_sample = self.add(self.f, x, y - 0.5, variance**0.5)
        return variance, *mean_sample, *self.add(self.g, x, (y - (low + high) / 2) ** 2, variance**0.5)

    def add(self, bank, x, y, noise):
        x = np.append(x, 1)
        level, weight = adalevel(
            {at: fit.at(x)[1] for at, fit in bank.items()}, noise, self.alpha, self.gamma
        )
        if level == 0:
            level, weight = min(at for at, scale in self.scales.items() if noise <= scale), 1.0
        bank[level].samples.append((x, y, weight))
        return level, weight
