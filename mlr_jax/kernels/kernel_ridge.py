"""Exact online kernel ridge regression, for many weighted regressions at once.

Each sample belongs to one group, so the groups' matrices W K W + ridge I are the blocks of a single
matrix. Its inverse Cholesky factor grows by one row a sample.
"""

from collections.abc import Callable

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int32

from mlr_jax.core.model import Estimate
from mlr_jax.core.numerics import einsum, epsilon
from mlr_jax.core.status import Code, earliest, first_fault
from mlr_jax.kernels.samples import Samples

Gram = Callable[[Float[Array, "m dim"], Float[Array, "n dim"]], Float[Array, "m n"]]


class DualBank(struct.PyTreeNode):
    samples: Samples
    whitener: Float[Array, "capacity capacity"]
    whitened_targets: Float[Array, "capacity"]

    @classmethod
    def over(cls, samples: Samples) -> "DualBank":
        return cls(samples, jnp.zeros(2 * samples.weights.shape, samples.weights.dtype), samples.targets)


def predict(
    bank: DualBank, gram: Gram, x: Float[Array, "dim"], groups: Int32[Array, "levels"], ridge: Array
) -> Estimate:
    """Each group's prediction and width, as a linear model would give them in the kernel's feature space."""
    whitened, prior = _whiten(bank, gram, x)
    own = jnp.where(groups[:, None] == bank.samples.groups[None, :], whitened[None, :], 0)
    # This cancels at a point seen often. Adding the rounding error keeps the width on the safe side.
    variance = jnp.maximum(prior - einsum("ln,ln->l", own, own), 0) + 4 * epsilon() * prior
    return Estimate(einsum("ln,n->l", own, bank.whitened_targets), jnp.sqrt(variance / ridge))


def add_sample(
    bank: DualBank, gram: Gram, x: Array, y: Array, weight: Array, group: Array, ridge: Array
) -> tuple[DualBank, Array]:
    """Add a sample to one group, in O(capacity^2). Also returns a status code."""
    weight, code = bank.samples.admit(weight)
    whitened, prior = _whiten(bank, gram, x)
    link = jnp.where(bank.samples.groups == group, weight * whitened, 0)
    pivot = ridge + weight**2 * prior - einsum("n,n->", link, link)
    # The pivot is at least the ridge in exact arithmetic.
    lost = ~(pivot > ridge / 2) | (ridge < 100 * epsilon() * weight**2 * prior)
    weight = jnp.where(lost, 0, weight)

    row = bank.samples.next_row(weight)
    new_row = (-einsum("n,nm->m", link, bank.whitener)).at[row].set(1, mode="drop") / jnp.sqrt(pivot)
    new_target = (weight * y - einsum("n,n->", link, bank.whitened_targets)) / jnp.sqrt(pivot)
    bank = DualBank(
        bank.samples.append(x, y, weight, group),
        bank.whitener.at[row].set(new_row, mode="drop"),
        bank.whitened_targets.at[row].set(new_target, mode="drop"),
    )
    return bank, earliest(code, first_fault((lost, Code.FIT_FAILED)))


def _whiten(bank: DualBank, gram: Gram, x: Array) -> tuple[Array, Array]:
    similarities = bank.samples.weights * gram(x[None], bank.samples.inputs)[0]
    return einsum("nm,m->n", bank.whitener, similarities), gram(x[None], x[None])[0, 0]
