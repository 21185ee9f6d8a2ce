"""Matrix factorisations that are safe under `vmap` in a sweep.

On a CPU, jaxlib shares a batch of matrices out to XLA's threads and waits for them. If every thread is
running a chunk of seeds, none is free and the sweep hangs. So these take one matrix at a time.
"""

import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array

from mlr_jax.kernels.branches import seed_by_seed


@seed_by_seed
def cholesky(matrix: Array) -> Array:
    """The lower factor, from the lower triangle alone."""
    return jnp.linalg.cholesky(matrix, symmetrize_input=False)


@seed_by_seed
def solve_lower(root: Array, right: Array) -> Array:
    return solve_triangular(root, right, lower=True)


@seed_by_seed
def solve_upper(root: Array, right: Array) -> Array:
    return solve_triangular(root, right, lower=False)


@seed_by_seed
def qr(matrix: Array) -> tuple[Array, Array]:
    return tuple(jnp.linalg.qr(matrix))  # type: ignore[return-value]


@seed_by_seed
def eigh(matrix: Array) -> tuple[Array, Array]:
    return tuple(jnp.linalg.eigh(matrix))
