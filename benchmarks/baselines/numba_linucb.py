"""LinUCB on `LinearBandit` as one Numba loop, compiled for its sizes.

Like the library it draws normals from 16 bits each. It checks no inputs, and breaks no ties at random.
"""

from collections.abc import Callable

import numba
import numpy as np

from benchmarks.baselines.numpy_bandit import normal_quantiles

_FLOAT, _WORD = np.float32, np.uint64
_SPELLED_OUT = 12  # up to this dim, loops beat BLAS


@numba.njit(inline="always")
def _splitmix(counter: np.uint64) -> np.uint64:
    word = counter * _WORD(0x9E3779B97F4A7C15)
    word = (word ^ (word >> _WORD(30))) * _WORD(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> _WORD(27))) * _WORD(0x94D049BB133111EB)
    return word ^ (word >> _WORD(31))


def compile_linucb(dim: int, arms: int, bonus: float, ridge: float) -> Callable[[int, int], np.ndarray]:
    """A function from the rounds and the seeds to the regrets. The arms are the last, vectorised axis."""
    count, root_half = (dim - 1) * arms, _FLOAT(0.5**0.5)

    @numba.njit(fastmath=True, error_model="numpy")
    def play(rounds: int, seeds: int, quantiles: np.ndarray) -> np.ndarray:
        regrets = np.zeros(seeds)
        words = np.empty(count // 4 + 2, _WORD)
        halves = words.view(np.uint16)
        features, products = np.full((dim, arms), root_half), np.empty((dim + 2, arms), _FLOAT)
        draws, sums = features.reshape(-1)[arms:], np.empty(arms, _FLOAT)
        whitened, gain = np.empty(dim, _FLOAT), np.empty(dim, _FLOAT)
        for seed in range(seeds):
            # The factor's transpose, then the estimate, then the truth: one product gives all three.
            fit = np.zeros((dim + 2, dim), _FLOAT)
            fit[:dim] = np.eye(dim) / ridge**0.5
            truth = np.random.standard_normal(dim - 1)
            fit[dim + 1, 0], fit[dim + 1, 1:] = root_half, truth * (0.25 * 2**0.5 / np.linalg.norm(truth))
            for step in range(rounds):
                first = _WORD((seed * rounds + step) * len(words))
                for at in range(count // 4 + 2):
                    words[at] = _splitmix(first + _WORD(at))
                for at in range(count):
                    draws[at] = quantiles[halves[at]]
                _sum_squares(features, 1, dim, sums)
                for arm in range(arms):
                    sums[arm] = root_half / np.sqrt(sums[arm])
                for row in range(1, dim):
                    for arm in range(arms):
                        features[row, arm] *= sums[arm]

                if dim > _SPELLED_OUT:
                    np.dot(fit, features, products)
                for row in range(dim + 2 if dim <= _SPELLED_OUT else 0):
                    for arm in range(arms):
                        total = _FLOAT(0)
                        for column in range(dim):
                            total += fit[row, column] * features[column, arm]
                        products[row, arm] = total
                _sum_squares(products, 0, dim, sums)
                action, top, best = 0, _FLOAT(-1e30), _FLOAT(0)
                for arm in range(arms):
                    score = products[dim, arm] + _FLOAT(bonus) * np.sqrt(sums[arm])
                    action, top = (arm, score) if score > top else (action, top)
                    best = max(best, products[dim + 1, arm])
                mean, variance = products[dim + 1, action], _FLOAT(1) + sums[action]
                regrets[seed] += best - mean
                error = mean + _FLOAT(0.1 if halves[-1] & 1 else -0.1) - products[dim, action]

                gain[:] = 0
                for row in range(dim):
                    weight = whitened[row] = products[row, action]
                    for column in range(dim):
                        gain[column] += weight * fit[row, column]
                shrink = _FLOAT(-1) / (variance + np.sqrt(variance))
                for row in range(dim + 1):
                    weight = shrink * whitened[row] if row < dim else error / variance
                    for column in range(dim):
                        fit[row, column] += weight * gain[column]
        return regrets

    @numba.njit(fastmath=True, inline="always")
    def _sum_squares(table: np.ndarray, first: int, end: int, sums: np.ndarray) -> None:
        for arm in range(arms):
            sums[arm] = 0
        for row in range(first, end):
            for arm in range(arms):
                sums[arm] += table[row, arm] * table[row, arm]

    return lambda rounds, seeds: play(rounds, seeds, normal_quantiles())
