"""The bisection's width on classes that are not convex, against brute force."""

import itertools
from functools import partial

import jax
import numpy as np

import mlr_jax as mlr
from benchmarks.tables import print_table
from examples.oracle_classes import LOGISTIC, NETWORK

RIDGE = 0.05
_GRID_POINTS = 2500


def heuristic_ratios(model: mlr.Oracle, dim: int, parameters: int, cases: int) -> np.ndarray:
    """The D^2 that an agent would use, over the largest of all pairs on a grid of parameters in [-2, 2]."""
    axis = np.linspace(-2, 2, int(_GRID_POINTS ** (1 / parameters)))
    grid = np.array(list(itertools.product(axis, repeat=parameters)))
    rng, ratios = np.random.default_rng(0), []

    @jax.jit
    def upper(inputs: jax.Array, targets: jax.Array, weights: jax.Array, x: jax.Array) -> jax.Array:
        centre = partial(model.evaluate, model.fit(inputs, targets, weights**2))
        problem = inputs, weights, x, RIDGE, 1.0, centre, model.factor
        return mlr.kernels.width_by_bisection(model.fit, model.evaluate, *problem).upper

    for _ in range(cases):
        points, weights = rng.uniform(-1, 1, (11, dim)), rng.uniform(0.3, 1, 10)
        values = np.asarray(jax.vmap(model.evaluate, (0, None))(*jax.device_put((grid, points))), np.float64)
        seen, asked = values[:, :-1] * weights, values[:, -1]
        norms = (seen**2).sum(axis=1)
        distances = norms[:, None] + norms[None, :] - 2 * seen @ seen.T
        brute_force = ((asked[:, None] - asked[None, :]) ** 2 / (distances + RIDGE)).max()
        truth = values[rng.integers(len(grid)), :-1]
        ratios.append(float(upper(*jax.device_put((points[:-1], truth, weights, points[-1])))) / brute_force)
    return np.array(ratios)


def oracle_error(quick: bool) -> None:
    cases = 2 if quick else 100
    rows = []
    for name, model, dim, parameters in (("logistic", LOGISTIC, 2, 2), ("two tanh units", NETWORK, 1, 2)):
        ratios = heuristic_ratios(model, dim, parameters, cases)
        spread = (f"{value:.2f}" for value in np.quantile(ratios, [0, 0.5, 1]))
        rows.append([name, dim, *spread, f"{(ratios >= 1).mean():.0%}"])
    header = ["class", "dim", "least", "median", "largest", "at least 1"]
    print_table(f"The heuristic's upper end over brute force's D², {cases} cases", header, rows)
