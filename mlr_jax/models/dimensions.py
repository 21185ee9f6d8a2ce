"""How large a class is on given points, for drawing a theorem's rate beside a regret curve."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.errors import InputError, StepError
from mlr_jax.core.model import Model
from mlr_jax.core.numerics import as_float
from mlr_jax.core.observations import Arms, Point
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code


def effective_dimension(
    model: Model, points: Float[ArrayLike, "n dim"], ridge: float = 1.0, seed: int = 0
) -> float:
    """The sum of log(1 + D^2) as the points are added in order.

    For a linear or kernel class this is exactly log det(I + K / ridge), where K is the Gram matrix of its
    features, the intercept included.
    """
    return float(jnp.log1p(_widths(model, points, ridge, seed, greedy=False) ** 2).sum())


def eluder_dimension(
    model: Model, points: Float[ArrayLike, "n dim"], epsilon: float = 0.1, seed: int = 0
) -> int:
    """An estimate of the eluder dimension at scale epsilon, from a greedy sequence of the points.

    It adds the point of largest D, with ridge epsilon^2, for as long as D > 1. Each such point is
    epsilon-independent of those before it at a scale of its own. For a convex class with an exact D
    that makes this a lower bound. A class of features counts as the ball of diameter 1.
    """
    return int((_widths(model, points, epsilon**2, seed, greedy=True) > 1).sum())


def _widths(model: Model, points: ArrayLike, ridge: float, seed: int, greedy: bool) -> Array:
    points = as_float(points)
    if points.ndim != 2 or points.size == 0 or not jnp.isfinite(points).all():
        raise InputError(f"points must be finite, with shape (n, dim); got shape {points.shape}")
    if not ridge > 0:
        raise InputError("the ridge or epsilon must be greater than 0")
    widths, code = _add_points(model, points, as_float([ridge]), jax.random.key(seed), greedy)
    if code != Code.OK:
        raise StepError(Code(int(code)).message)
    return widths


@partial(jax.jit, static_argnames="greedy")
def _add_points(model: Model, points: Array, ridge: Array, key: Array, greedy: bool) -> tuple[Array, Array]:
    count, dim = points.shape

    def add(carry: tuple[Any, ...]) -> tuple[Any, ...]:
        step, state, widths, _ = carry
        row = model.predict(state, Arms(points), count).width[:, 0].argmax() if greedy else step
        point = Point(points[row], jnp.int32(0))
        mean, width = model.predict_at(state, point)
        state, code = model.update(state, point, mean[0], jnp.ones_like(width[0]), jnp.int32(0), step)
        return step + 1, state, widths.at[step].set(width[0]), code

    def unfinished(carry: tuple[Any, ...]) -> Array:
        step, _, widths, code = carry
        surprising = (step == 0) | (widths[step - 1] > 1) | (not greedy)
        return (step < count) & surprising & (code == Code.OK.value)

    state = model.init(key, BanditSpec(arms=1, dim=dim, rounds=count), ridge)
    return jax.lax.while_loop(
        unfinished, add, (jnp.int32(0), state, jnp.zeros(count, ridge.dtype), jnp.int32(0))
    )[2:]
