"""Two ways to keep V = ridge I + sum(w^2 g g') for one network's gradient features g."""

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.numerics import einsum
from mlr_jax.kernels import least_squares, ntk
from mlr_jax.kernels.least_squares import Bank
from mlr_jax.models.networks import Start


class Full:
    """All of V, over the gradient or its sketch.

    Its regression also fits the residuals since the last refit, so that the mean learns from a sample
    as soon as the width does.
    """

    @staticmethod
    def empty(start: Start, factors: list[ntk.Factor], rounds: int, ridge: Array) -> Bank:
        return least_squares.empty_bank(ntk.combine(factors, start.sketch).size, ridge[None], rounds=rounds)

    @staticmethod
    def correction_and_width(bank: Bank, start: Start, factors: list[ntk.Factor]) -> tuple[Array, Array]:
        correction, width = least_squares.predict(bank, Full._features(start, factors))
        return correction[0], width[0]

    @staticmethod
    def add(
        bank: Bank, start: Start, factors: list[ntk.Factor], residual: Array, weight: Array
    ) -> tuple[Bank, Array]:
        return least_squares.add_sample(bank, Full._features(start, factors), residual, weight, jnp.int32(0))

    @staticmethod
    def maintain(banks: Bank, step: Array, accepted: Array, refitted: Array) -> Bank:
        return least_squares.forget_estimates(
            least_squares.settle(banks, step, accepted), refitted & accepted
        )

    @staticmethod
    def _features(start: Start, factors: list[ntk.Factor]) -> Array:
        return ntk.combine(factors, start.sketch) / start.gradient_norm


class Diagonal:
    """V's diagonal alone, as a matrix for each layer."""

    @staticmethod
    def empty(start: Start, factors: list[ntk.Factor], rounds: int, ridge: Array) -> list[Array]:
        return [jnp.full((factor.inputs.size, factor.signals.size), ridge) for factor in factors]

    @staticmethod
    def correction_and_width(
        diagonal: list[Array], start: Start, factors: list[ntk.Factor]
    ) -> tuple[Array, Array]:
        terms = [
            (einsum("i,io->o", factor.inputs**2, 1 / layer) * factor.signals**2).sum()
            for factor, layer in zip(factors, diagonal, strict=True)
        ]
        width = jnp.sqrt(sum(terms)) / start.gradient_norm
        return jnp.zeros_like(width), width

    @staticmethod
    def add(
        diagonal: list[Array], start: Start, factors: list[ntk.Factor], residual: Array, weight: Array
    ) -> tuple[list[Array], Array]:
        steps = [(jnp.outer(*factor) * weight / start.gradient_norm) ** 2 for factor in factors]
        ok = jnp.isfinite(sum(step.sum() for step in steps) + residual)
        return [layer + jnp.where(ok, step, 0) for layer, step in zip(diagonal, steps, strict=True)], ok

    @staticmethod
    def maintain(diagonals: list[Array], step: Array, accepted: Array, refitted: Array) -> list[Array]:
        return diagonals
