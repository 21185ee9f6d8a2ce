"""The largest value of a linear function over an ellipsoid cut by a ball, through the Lagrangian."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.numerics import as_float, einsum

# The ratios tried are this many powers of 10 to either side of threshold / radius^2.
_DECADES = 4


def largest_rise(
    slopes: Float[Array, "queries p"],
    curvatures: Float[Array, "p"],
    centre: Float[Array, "p"],
    threshold: ArrayLike,
    radius: ArrayLike,
    ratios: int = 33,
) -> Float[Array, "queries"]:
    """The largest slope . d such that sum(curvatures d^2) <= threshold and |centre + d| <= radius.

    The coordinates are those of the Gram matrix's eigenvectors, and `centre`, the fit, is in the ball.
    For a ratio r of the two multipliers, the Lagrangian's maximum is that over the one ellipsoid
    sum(curvatures d^2) + r |centre + d|^2 <= threshold + r radius^2. Each r gives an upper bound, and the
    least is exact. This takes the least over `ratios` values on a logarithmic grid.
    """
    scale = jnp.maximum(threshold, 1e-12) / as_float(radius) ** 2
    ratio = scale * as_float(np.logspace(-_DECADES, _DECADES, ratios))[None]
    inverse = 1 / (curvatures[:, None] + ratio)
    shift = -ratio * inverse * centre[:, None]
    slack = jnp.maximum(radius**2 - (centre[:, None] ** 2 * curvatures[:, None] * inverse).sum(axis=0), 0)
    room = threshold + ratio * slack[None]
    bounds = einsum("qp,pr->qr", slopes, shift) + jnp.sqrt(room * einsum("qp,pr->qr", slopes**2, inverse))
    # The ball alone is the limit of large ratios.
    ball = radius * jnp.sqrt((slopes**2).sum(axis=1)) - einsum("qp,p->q", slopes, centre)
    return jnp.minimum(bounds.min(axis=1), ball)
