"""The penalised maximum-likelihood utility in a class that is linear in fixed features or a kernel's."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float, epsilon, float_dtype
from mlr_jax.kernels.branches import over_blocks
from mlr_jax.preferences.diagonal import FeatureDiagonal
from mlr_jax.preferences.dual import Dual
from mlr_jax.preferences.learner import Beliefs
from mlr_jax.preferences.primal import Primal
from mlr_jax.preferences.refitting import Log, Refitted, RefittingLearner, take_block
from mlr_jax.preferences.rows import Form, Rows, design_rows, flat, newton_rows

_MOST_NEWTON_STEPS = 1000


class ConvexFit(NamedTuple):
    """`newton` holds the estimate and the loss's curvature. `widths` is V, unless that is the curvature."""

    newton: Any
    widths: Any


class ConvexLearner(RefittingLearner):
    """For a `FeatureModel`. Each comparison takes one online Newton step, and a refit runs to convergence."""

    def draw_basis(self, key: Array) -> Any:
        if self._is_exact:
            self.refuse_long_horizon()
        return self.model.draw_basis(key, self.spec)

    def encode(self, basis: Any, inputs: Array) -> Array:
        if self._is_exact:
            return inputs
        features = jax.vmap(self.model.embed, (None, 0))(basis, inputs)
        units = self.model.feature_units(self.spec)
        return features if units is None else features / units[None, :]

    def form(self, basis: Any) -> Form:
        return self._form(basis, self.recipe.ridge, diagonal=False)

    def first_fit(self, basis: Any, log: Log) -> ConvexFit:
        one = design_rows(self.likelihood, log.inputs[:, :1], jnp.ones(1, bool))
        apart = self.recipe.diagonal or not self.recipe.slope
        widths = self._width_form(basis).empty(one, self.spec.rounds) if apart else None
        return ConvexFit(self.form(basis).empty(one, self.spec.rounds), widths)

    def believe(self, state: Refitted, inputs: Array) -> Beliefs:
        tangents = self.encode(state.basis, inputs)
        beliefs = self.form(state.basis).believe(state.fit.newton, tangents)
        if state.fit.widths is None:
            return beliefs
        return self._width_form(state.basis).believe(state.fit.widths, tangents)._replace(mean=beliefs.mean)

    def absorb(self, state: Refitted, encoded: Array, outcome: Array, wanted: Array) -> tuple[Any, Array]:
        form, (newton, widths) = self.form(state.basis), state.fit
        utilities = form.believe(newton, encoded).mean[:, None]
        data = encoded[:, None], wanted[None], outcome[None], utilities, utilities
        rows = newton_rows(self.likelihood, *data, cautious=True)
        ok = jnp.bool_(True)
        if widths is not None:
            own = rows if self.recipe.slope else design_rows(self.likelihood, rows.tangents, wanted[None])
            widths, ok = self._width_form(state.basis).add(widths, own, wanted)
            rows = rows._replace(weights=jnp.where(ok, rows.weights, 0))
        newton, stepped = form.add(newton, rows, wanted & ok)
        return ConvexFit(newton, widths), ok & stepped

    def refit(self, state: Refitted, step: Array) -> tuple[Any, Array]:
        form, log = self.form(state.basis), state.log

        def utilities_of(newton: Any) -> Array:
            def fill(block: Array, utilities: Array) -> Array:
                inputs, _, used = log.block(block, form.block)
                means = form.believe(newton, flat(inputs)).mean.reshape(-1, used.size)
                values = jnp.where(used[None], means, 0)
                return jax.lax.dynamic_update_slice_in_dim(utilities, values, block * form.block, 1)

            return over_blocks(log.count, form.block, fill, jnp.zeros_like(log.inputs[..., 0]))

        def rows_at(utilities: Array, block: Array, size: int) -> Rows:
            (inputs, outcomes, used), values = log.block(block, size), take_block(utilities, block, size, 1)
            return newton_rows(self.likelihood, inputs, used, outcomes, values, values)

        def improve(carry: Any) -> Any:
            newton, utilities, _, _, steps = carry
            newton, ok = form.rebuild(newton, lambda *block: rows_at(utilities, *block), log.count)
            moves = utilities_of(newton) - utilities
            largest = (abs(moves[0]) if len(moves) == 1 else moves.max(axis=0) - moves.min(axis=0)).max()
            # A move of d changes the logistic loss's curvature by at most e^d, so this share of it descends.
            share = jnp.where(largest > 0, jnp.log1p(largest) / largest, 1)
            return newton, utilities + share * moves, largest, ok, steps + 1

        def unfinished(carry: Any) -> Array:
            *_, largest, _, steps = carry
            return (largest > tolerance) & (steps < _MOST_NEWTON_STEPS)

        # The last step is taken whole, and leaves an error near the square of this.
        tolerance, (newton, widths) = epsilon() ** 0.25, state.fit
        start = newton, utilities_of(newton), as_float(jnp.inf), jnp.bool_(True), jnp.int32(0)
        newton, utilities, largest, ok, _ = jax.lax.while_loop(unfinished, improve, start)
        if widths is not None and self.recipe.slope:
            widths, _ = self._width_form(state.basis).rebuild(
                widths, lambda *block: rows_at(utilities, *block), log.count
            )
        return ConvexFit(newton, widths), ok & (largest <= tolerance)

    @property
    def _is_exact(self) -> bool:
        return getattr(self.model, "exact", False)

    def _width_form(self, basis: Any) -> Form:
        return self._form(basis, self.recipe.prior, self.recipe.diagonal)

    def _form(self, basis: Any, ridge: Any, diagonal: bool) -> Form:
        if self._is_exact and diagonal:
            raise InputError("an exact kernel has no features, so V has no diagonal; use widths='full'")
        if self._is_exact:
            return Dual(ridge, lambda first, second: self.model.gram(basis, first, second) + 1)
        size = jax.eval_shape(self.model.embed, basis, jnp.zeros(self.spec.dim, float_dtype())).size
        return FeatureDiagonal(ridge) if diagonal else Primal(ridge, lambda features: features, size)
