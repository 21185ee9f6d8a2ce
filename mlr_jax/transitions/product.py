"""Densities in the space of a product kernel k(s, t) [a = b] k(s', t').

A sample's features are then f(s) (x) g(V) in the block of its action, where f holds the leading
eigenfunctions of k, and g(V) is the integral of f V.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax.lax import optimization_barrier
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.numerics import SHORT_OUTER_AXIS, as_float, einsum, weighted_sum
from mlr_jax.kernels import least_squares
from mlr_jax.kernels.factorisations import eigh
from mlr_jax.models.groups import stack
from mlr_jax.models.kernel import Kernel, Spectrum
from mlr_jax.transitions.banks import add_samples
from mlr_jax.transitions.stages import Confidence, Optimist, Samples, StageModel


class ProductState(NamedTuple):
    features: Float[Array, "rank states"]  # f at the nodes
    integrator: Float[Array, "rank states"]  # g(V) is this times V
    banks: least_squares.Bank  # for each kernel and action


class ProductStages(StageModel):
    """For `Kernel`, and for `Linear` on continuous states, where f(s) = (1, s)."""

    @property
    def rank(self) -> int:
        grid = self.spec.grid
        if isinstance(self.model, Kernel):
            return min(grid.size, math.isqrt(self.model.features) * 2 ** (grid.dim - 1))
        return 1 + grid.dim

    def gram(self) -> Float[Array, "states states"]:
        grid = self.spec.grid
        points = as_float(grid.points)
        if not isinstance(self.model, Kernel):
            return (1 + einsum("id,jd->ij", 2 * points - 1, 2 * points - 1)) / 2
        # The unit is the finest detail that this many eigenfunctions can follow.
        length = as_float(self.model.lengthscale / self.rank ** (1 / grid.dim))
        return self.model.gram(Spectrum(length, points), points, points)

    def init(self, key: Array, confidence: Confidence) -> ProductState:
        spec, blocks = self.spec, self.count * self.spec.actions
        needed = 4 * max(spec.states**2 * spec.grid.dim, blocks * self.rank**4)
        refuse_above(MAX_STATE_BYTES, needed, "one seed's kernel regressions", "use fewer features or nodes")
        gram, weights = self.gram(), as_float(spec.grid.weights)
        values, vectors = eigh(gram * jnp.sqrt(weights[:, None] * weights[None]))
        roots = jnp.sqrt(jnp.maximum(values[-self.rank :], 0))
        features = roots[:, None] * vectors[:, -self.rank :].T / jnp.sqrt(weights)[None]
        # Over its mass, k(., s) is a density, which so has length 1.
        integrator = features * weights[None] / (gram * weights[:, None] * weights[None]).sum()
        samples = spec.rounds * spec.horizon // self.count
        bank = least_squares.empty_bank(self.rank**2, as_float(confidence.ridge)[None], rounds=samples)
        return ProductState(features, integrator, stack(bank, blocks))

    def optimist(self, state: ProductState, confidence: Confidence) -> Optimist:
        rank, actions = self.rank, self.spec.actions
        factors = state.banks.factor.reshape(self.count, actions, rank, -1)
        thetas = state.banks.theta.reshape(self.count, actions, rank, rank)
        products = (state.features[:, None] * state.features[None]).reshape(rank**2, -1)

        def bound(kernel: Array, function: Array) -> Array:
            g = einsum("qn,n->q", state.integrator, function)
            # The barriers keep the slice and the reshape out of the sum, which they would leave scalar.
            factor = optimization_barrier(factors[kernel])
            whitened = optimization_barrier(weighted_sum(g, factor.swapaxes(0, 1), SHORT_OUTER_AXIS))
            whitened = whitened.reshape(actions, rank, -1)
            covariance = einsum("aip,ajp->aij", whitened, whitened).reshape(actions, -1)
            width = jnp.sqrt(jnp.maximum(einsum("ap,pn->an", covariance, products), 0))
            slopes = optimization_barrier(weighted_sum(g, thetas[kernel].swapaxes(0, 1)))
            mean = weighted_sum(slopes.T, state.features)
            return mean + confidence.root * width

        return bound

    def learn(
        self, state: ProductState, samples: Samples, confidence: Confidence, clock: Array
    ) -> tuple[ProductState, Array]:
        f = einsum("hn,qn->hq", self.spec.grid.shares(self.spec.position(samples.states)), state.features)
        g = einsum("hn,qn->hq", samples.functions, state.integrator)
        inputs = (g[:, :, None] * f[:, None]).reshape(len(f), -1)
        blocks = samples.kernels * self.spec.actions + samples.actions
        banks, code = add_samples(
            state.banks, blocks, inputs, samples.targets(self.spec), samples.active, clock
        )
        return state._replace(banks=banks), code

    def log_cover(self, ball: ArrayLike) -> Any:
        return self.cover_of_ball(self.spec.actions * self.rank**2, ball)
