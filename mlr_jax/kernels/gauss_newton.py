"""A weighted least-squares oracle for softmax kernels, which reads sums of the samples alone.

A sample predicts p . V, where p is one row of the kernel. So each row's share of the loss is
p' G p - 2 p' b, with G = sum(w^2 V V') and b = sum(w^2 y V), however p depends on the parameters.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.numerics import as_float, einsum, epsilon
from mlr_jax.kernels.factorisations import cholesky, qr, solve_lower, solve_upper

Logits = Callable[[Float[Array, "parameters"]], Float[Array, "rows states"]]

_STEP_SIZES = (0.0, *(0.4**power for power in range(8)))
# The curvature's diagonal grows by this many roundings, so that it can always be factorised.
_DAMPING = 256
# A network's undamped step is ruled by directions that hardly matter, and the line search then stalls.
_FIRST_RESTRAINT = 0.01


def fit_rows(
    logits: Logits,
    theta: Float[Array, "parameters"],
    gram: Float[Array, "rows states states"],
    moments: Float[Array, "rows states"],
    ridge: Array,
    steps: int,
) -> tuple[Array, Float[Array, "rows states states"]]:
    """Lower the loss plus ridge |theta|^2 from `theta`, by Levenberg-Marquardt steps with a line search.

    Also returns a factor F for each row, such that |V' F| is the width of p . V in the class
    linearised at the fit, with each row moved one sample's worth towards the uniform one.
    """

    def rows(theta: Array) -> Array:
        return jax.nn.softmax(logits(theta))

    def linearise(theta: Array, restraint: ArrayLike) -> tuple[Array, Array]:
        jacobian = jax.jacfwd(rows)(theta)
        curvature = einsum("rsp,rsq->pq", jacobian, einsum("rst,rtq->rsq", gram, jacobian))
        diagonal = abs(jnp.diag(curvature))
        damping = ridge + _DAMPING * epsilon() * diagonal + restraint * diagonal.mean()
        return jacobian, cholesky(curvature + jnp.diag(damping))

    def one_step(_: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        theta, restraint = carry
        probs, (jacobian, root) = rows(theta), linearise(theta, restraint)
        slope = einsum("rst,rt->rs", gram, probs) - moments
        gradient = einsum("rsp,rs->p", jacobian, slope) + ridge * theta
        direction = -solve_upper(root.T, solve_lower(root, gradient))

        def loss_change(size: Array) -> Array:
            moved, shift = rows(theta + size * direction) - probs, size * direction
            fit = (moved * (2 * slope + einsum("rst,rt->rs", gram, moved))).sum()
            return fit + ridge * (shift * (2 * theta + shift)).sum()

        sizes = as_float(_STEP_SIZES)
        size = sizes[jnp.nanargmin(jax.vmap(loss_change)(sizes))]
        return theta + size * direction, restraint * jnp.where(size == 1, as_float(0.1), 4)

    theta, _ = jax.lax.fori_loop(0, steps, one_step, (theta, as_float(_FIRST_RESTRAINT)))
    _, root = linearise(theta, 0)
    # A softmax has no slope where it is near 0, so a few unlucky samples would close the width for good.
    smoothing = 1 / (1 + jnp.trace(gram, axis1=1, axis2=2))[:, None]
    smoothed = ((1 - smoothing) * rows(theta) + smoothing / gram.shape[-1])[:, :, None]
    slopes = jax.jacfwd(logits)(theta)
    jacobian = smoothed * (slopes - (smoothed * slopes).sum(axis=1, keepdims=True))
    count, states, parameters = jacobian.shape
    whitened = solve_lower(root, jacobian.reshape(-1, parameters).T)
    whitened = jnp.pad(whitened, ((0, max(0, states - parameters)), (0, 0))).reshape(-1, count, states)
    return theta, jax.vmap(qr, 1)(whitened)[1].mT
