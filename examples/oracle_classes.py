"""Three function classes that are given to `mlr.Oracle` by their weighted least-squares fits alone."""

import jax
import jax.numpy as jnp
from jax import Array

import mlr_jax as mlr

RADIUS = 0.5


def fit_ball(inputs: Array, targets: Array, weights: Array) -> Array:
    """Convex and symmetric: f = 1/2 + x . theta with |theta| <= RADIUS, solved through its multiplier."""
    weighted = weights[:, None] * inputs
    gram, pull = weighted.T @ inputs, weighted.T @ (targets - 0.5)
    identity = jnp.eye(len(gram), dtype=gram.dtype)

    def newton(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        # 1 / |theta| is concave in the multiplier, so Newton's method rises to the root from below.
        multiplier = carry[0]
        inverse = _invert(gram + multiplier * identity)
        theta = inverse @ pull
        squared_norm, slope = theta @ theta + 1e-30, theta @ inverse @ theta + 1e-30
        return multiplier + jnp.maximum(jnp.sqrt(squared_norm) / RADIUS - 1, 0) * squared_norm / slope, theta

    floor = 1e-12 + 10 * jnp.finfo(gram.dtype).eps * gram.trace()
    start = jnp.maximum(floor, jnp.linalg.norm(pull) / RADIUS - gram.trace())
    return jax.lax.fori_loop(0, 8, newton, (start, pull))[1]


def _invert(matrix: Array) -> Array:
    """Gauss-Jordan on a small positive definite matrix. Unlike LAPACK's routines, it batches well."""
    rows = [list(row) for row in matrix]
    for at, pivot_row in enumerate(rows):
        scale, pivot_row[at] = 1 / pivot_row[at], 1
        pivot_row[:] = [scale * entry for entry in pivot_row]
        for row in rows[:at] + rows[at + 1 :]:
            share, row[at] = row[at], 0
            row[:] = [entry - share * pivot for entry, pivot in zip(row, pivot_row, strict=True)]
    return jnp.array(rows)


def evaluate_ball(theta: Array, inputs: Array) -> Array:
    return 0.5 + inputs @ theta


def evaluate_logistic(theta: Array, inputs: Array) -> Array:
    """Not convex: a generalised linear class."""
    return jax.nn.sigmoid(inputs @ theta)


def evaluate_network(theta: Array, inputs: Array) -> Array:
    """Not convex: two tanh units, with their output weights fixed."""
    return 0.5 + jnp.tanh(inputs @ theta.reshape(-1, 2)) @ jnp.array([0.35, -0.15], inputs.dtype)


def fit_logistic(inputs: Array, targets: Array, weights: Array) -> Array:
    return _gauss_newton(evaluate_logistic, inputs.shape[1], inputs, targets, weights)


def fit_network(inputs: Array, targets: Array, weights: Array) -> Array:
    return _gauss_newton(evaluate_network, 2 * inputs.shape[1], inputs, targets, weights)


def _gauss_newton(
    evaluate: mlr.kernels.Predict, size: int, inputs: Array, targets: Array, weights: Array
) -> Array:
    """A local fit with every parameter in [-2, 2]. A step that does not help raises the damping."""
    shares = weights / (weights.sum() + 1e-30)

    def loss(theta: Array) -> Array:
        return shares @ (evaluate(theta, inputs) - targets) ** 2

    def step(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        theta, damping = carry
        slopes = jax.jacfwd(evaluate)(theta, inputs)
        weighted = shares[:, None] * slopes
        curvature = weighted.T @ slopes + damping * jnp.eye(size, dtype=inputs.dtype)
        proposal = jnp.clip(
            theta + jnp.linalg.solve(curvature, weighted.T @ (targets - evaluate(theta, inputs))), -2, 2
        )
        better = loss(proposal) < loss(theta)
        return jnp.where(better, proposal, theta), jnp.where(better, damping / 4, damping * 8)

    return jax.lax.fori_loop(0, 10, step, (jnp.zeros(size, inputs.dtype), jnp.asarray(0.01, inputs.dtype)))[0]


BALL = mlr.Oracle(fit_ball, evaluate_ball, centre=0.5)
LOGISTIC = mlr.Oracle(fit_logistic, evaluate_logistic)
NETWORK = mlr.Oracle(fit_network, evaluate_network)

if __name__ == "__main__":
    agents = [*mlr.grid(mlr.UCBMLR(), model=[BALL, LOGISTIC, NETWORK]), mlr.Uniform()]
    print(mlr.run(agents, mlr.LinearBandit(dim=3, arms=4), rounds=200, seeds=4))
