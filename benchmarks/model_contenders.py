"""Timed work for the nonlinear models, in the same form as `contenders`."""

from functools import partial

import jax
import numpy as np

import mlr_jax as mlr
from benchmarks.contenders import Work
from examples.oracle_classes import RADIUS, evaluate_ball, fit_ball

_ROWS, _DIM, _RIDGE = 50, 3, 0.1


def ntk_gram(points: int, explicit: bool) -> Work:
    """Gives the Gram matrix's diagonal."""
    network, inputs = mlr.MLP((256, 256)), jax.random.normal(jax.random.key(0), (points, 16))
    params = network.init(jax.random.key(1), inputs)

    @jax.jit
    def gram(params: dict, inputs: jax.Array) -> jax.Array:
        if not explicit:
            return mlr.kernels.ntk_gram(network, params, inputs, inputs)
        gradients = jax.vmap(jax.grad(lambda params, x: network.apply(params, x)[0]), (None, 0))(
            params, inputs
        )
        blocks = [block.reshape(points, -1) for block in jax.tree.leaves(gradients)]
        return jax.numpy.asarray(sum(block @ block.T for block in blocks))

    return lambda: np.diag(gram(params, inputs))


def bisection(queries: int, batched: bool) -> Work:
    """Gives the estimates of D^2 on a ball-constrained linear class."""
    rng = np.random.default_rng(0)
    inputs, xs = (rng.uniform(-1, 1, (count, _DIM)) / _DIM**0.5 for count in (_ROWS, queries))
    weights = rng.uniform(size=_ROWS)
    if not batched:
        return lambda: np.array([_numpy_bisection(inputs, weights, x) for x in xs])
    one = partial(
        mlr.kernels.width_by_bisection, fit_ball, evaluate_ball, ridge=_RIDGE, span=2 * RADIUS, centre=0.5
    )
    many = jax.jit(jax.vmap(one, (None, None, 0)))
    return lambda: np.asarray(many(inputs, weights, xs).estimate)


def _numpy_ball(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    weighted = weights[:, None] * inputs
    curvatures, axes = np.linalg.eigh(weighted.T @ inputs)
    pulls = (targets - 0.5) @ weighted @ axes
    multiplier = max(1e-12, (abs(pulls) / RADIUS - curvatures).max())
    for _ in range(6):
        theta = pulls / (curvatures + multiplier)
        squared_norm = theta @ theta
        if squared_norm <= RADIUS**2 * (1 + 1e-6):
            break
        multiplier += (
            (squared_norm**0.5 / RADIUS - 1) * squared_norm / (theta @ (theta / (curvatures + multiplier)))
        )
    return axes @ (pulls / (curvatures + multiplier))


def _numpy_bisection(inputs: np.ndarray, weights: np.ndarray, x: np.ndarray) -> float:
    points, targets = np.vstack([inputs, x]), np.append(np.full(len(inputs), 0.5), 1.5)
    pulls = np.append(weights**2, 0)
    low, high, best = _RIDGE / 4, (pulls.sum() + _RIDGE) / mlr.kernels.bisection.RESOLUTION, 0.0
    while high > low * 2**0.5:
        pull = pulls[-1] = (low * high) ** 0.5
        difference = 2 * points @ _numpy_ball(points, targets, pulls)
        reach, cost = difference[-1], pulls[:-1] @ difference[:-1] ** 2 + _RIDGE
        low, high = (pull, high) if pull * reach * (2 - reach) < cost else (low, pull)
        best = max(best, reach**2 / cost)
    return best
