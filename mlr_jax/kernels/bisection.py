"""The width D of (3.1), from a weighted least-squares oracle alone.

For a difference g of two functions in the class, let z = g(x) and n = sum(w^2 g(x_s)^2), so that D^2
is the largest z^2 / (n + ridge). Asking the oracle to fit 0 on the data and a far target r at x, with
weight p, gives the g with the least n for its z, and there dn/dz = 2 p (r - z). If the differences
form a convex set, the ratio rises with p exactly while p z (r - z) < n + ridge. So one bisection on
log p finds its peak. As sqrt(n) is convex in z and 0 at 0, multiplying p by q multiplies z by at most q.
So once the bracket is within q, estimate <= D^2 <= q^2 estimate.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.numerics import as_float

Fit = Callable[[Float[Array, "n dim"], Float[Array, "n"], Float[Array, "n"]], Any]
Predict = Callable[[Any, Float[Array, "n dim"]], Float[Array, "n"]]

# Differences at x below this share of the span are not searched for.
RESOLUTION = 1e-4


class SquaredWidth(NamedTuple):
    """`estimate` is attained by two functions of the class, and `upper` is `factor` times that."""

    estimate: Array
    upper: Array
    calls: Array


def width_by_bisection(
    fit: Fit,
    predict: Predict,
    inputs: Float[Array, "n dim"],
    weights: Float[Array, "n"],
    x: Float[Array, "dim"],
    ridge: ArrayLike,
    span: ArrayLike,
    centre: ArrayLike | Callable[[Array], Array] = 0.0,
    factor: ArrayLike = 2.0,
) -> SquaredWidth:
    """Bracket D(x)^2. Map it with `jax.vmap` over points, levels and seeds.

    Args:
        fit: `fit(inputs, targets, weights)` gives the parameters that minimise sum(weights (f - targets)^2).
        predict: `predict(parameters, inputs)` gives that function's values.
        inputs: The data. Unused rows have weight 0.
        weights: The w of (3.1), which are squared here.
        x: The query.
        ridge: The lambda of (3.1).
        span: A bound on |f1 - f2| over the class.
        centre: The constant about which the class is convex and symmetric; the bracket is then
            guaranteed. For any other class give a member of it, as a function of the inputs. Only
            differences from that member are tried, so the bracket is a heuristic.
        factor: The ratio of the bracket's ends. The calls grow as log(1 / log(factor)).
    """
    inputs, weights, x = map(as_float, (inputs, weights, x))
    points, squared_weights = jnp.concatenate([inputs, x[None]]), weights**2
    anchor = centre(points) if callable(centre) else jnp.full(len(points), centre, x.dtype)
    # A symmetric class's differences are twice its distances from the centre, and either sign will do.
    signs, stretch = ([1, -1], 1) if callable(centre) else ([1], 2)
    far = 2 * span

    def search(sign: Array) -> tuple[Array, ...]:
        targets = anchor.at[-1].add(sign * far / stretch)

        def probe(bracket: tuple[Array, ...]) -> tuple[Array, ...]:
            low, high, best, calls = bracket
            pull = jnp.sqrt(low) * jnp.sqrt(high)
            fitted = predict(fit(points, targets, jnp.append(squared_weights, pull)), points)
            difference = sign * stretch * (fitted - anchor)
            reach, cost = difference[-1], (squared_weights * difference[:-1] ** 2).sum() + ridge
            rising = pull * reach * (far - reach) < cost
            best = jnp.maximum(best, reach**2 / cost)
            return jnp.where(rising, pull, low), jnp.where(rising, high, pull), best, calls + 1

        low = jnp.asarray(ridge / (span * far * factor), x.dtype)
        high = jnp.asarray((squared_weights.sum() + ridge / span**2) / RESOLUTION, x.dtype)
        start: tuple[Array, ...] = low, high, jnp.zeros((), x.dtype), jnp.int32(0)
        # The cap ends the loop if rounding keeps the bracket from closing.
        return jax.lax.while_loop(lambda b: (b[1] > b[0] * jnp.sqrt(factor)) & (b[3] < 64), probe, start)[2:]

    estimates, calls = jax.vmap(search)(jnp.array(signs, x.dtype))
    return SquaredWidth(estimates.max(), estimates.max() * factor, calls.sum())
