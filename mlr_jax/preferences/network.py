"""A utility that is a trained network, with V over its gradients."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.numerics import as_float
from mlr_jax.kernels import ntk
from mlr_jax.models.networks import Start, initial_output, start_network
from mlr_jax.models.training import Objective
from mlr_jax.preferences.diagonal import GradientDiagonal
from mlr_jax.preferences.dual import Dual, DualThenPrimal
from mlr_jax.preferences.learner import Beliefs
from mlr_jax.preferences.primal import Primal
from mlr_jax.preferences.refitting import Log, Refitted, RefittingLearner
from mlr_jax.preferences.rows import Form, Rows, design_rows, newton_rows

# Decay towards 0 makes a network use few units, and so learn fast. All the way to 0, a deep one can die.
_CENTRES = {"practical": 0.25, "theory": 1, "paper": 0}
# With this divisor, one ridge suits both a network and features of unit length.
_GRADIENT_NORM = 5
# A lopsided duel has almost no slope. Without a floor it would leave its width as it was, and be repeated.
_LEAST_SLOPE = 0.015


class NetworkBasis(NamedTuple):
    start: Start
    key_data: Array


class NetworkFit(NamedTuple):
    params: Any
    moments: Any
    widths: Any


class NetworkLearner(RefittingLearner):
    """For `Neural`. Features are gradients over c, and a refit recomputes them for all past comparisons.

    | `network_form` | inputs | c | gradients at | penalty, over c^2 ridge / 2 |
    |---|---|---|---|---|
    | "practical" | over their typical length | 5 | the current weights | |theta - theta_0 / 4|^2 |
    | "theory" | as given | sqrt(width) | the initial weights | |theta - theta_0|^2 |
    | "paper" | as given | 1 | the current weights | |theta|^2 |

    A full V that is weighted by the slope also takes Newton steps on the linearised network between refits.
    """

    def draw_basis(self, key: Array) -> NetworkBasis:
        self.refuse_long_horizon()
        start_key, batch_key = jax.random.split(key)
        sketched = None if self.recipe.diagonal else self.model.features
        start = start_network(start_key, self.model.network, self.spec, sketched)
        leaves, form = jax.tree.leaves(start.params), self.recipe.network_form
        width = max(leaf.shape[-1] for leaf in leaves if leaf.ndim)
        start = start._replace(
            input_scale=as_float(1 / self.spec.feature_norm if form == "practical" else 1),
            gradient_norm=as_float(
                {"practical": _GRADIENT_NORM, "theory": math.sqrt(width), "paper": 1}[form]
            ),
            sketch=start.sketch if sum(leaf.size for leaf in leaves) > (sketched or 0) else None,
        )
        return NetworkBasis(start, jax.random.bits(batch_key, (2,), jnp.uint32))

    def encode(self, basis: NetworkBasis, inputs: Array) -> Array:
        return basis.start.input_scale * inputs

    def form(self, basis: NetworkBasis) -> Form:
        prior, sketch = self.recipe.prior, basis.start.sketch
        features = partial(ntk.combine, sketch=sketch)
        if sketch is not None:
            return Primal(prior, features, self.model.features)
        size = sum(leaf.size for leaf in jax.tree.leaves(basis.start.params))
        if self.recipe.diagonal:
            return GradientDiagonal(prior)
        dual, primal = Dual(prior, ntk.factor_gram), Primal(prior, features, size)
        crossover = size // self.likelihood.rows
        if crossover >= self.spec.rounds:
            return dual
        return DualThenPrimal(prior, dual, primal, crossover) if crossover >= 512 else primal

    def first_fit(self, basis: NetworkBasis, log: Log) -> NetworkFit:
        params = basis.start.params
        one = self._rows(basis.start, params, log.inputs[:, :1], log.outcomes[:1], jnp.ones(1, bool))
        widths = self.form(basis).empty(one, self.spec.rounds)
        return NetworkFit(params, self.model.make_optimiser().init(params), widths)

    def believe(self, state: Refitted, inputs: Array) -> Beliefs:
        outputs, tangents = self.linearise(
            state.basis.start, state.fit.params, self.encode(state.basis, inputs)
        )
        beliefs = self.form(state.basis).believe(state.fit.widths, tangents)
        mean = outputs + beliefs.mean if self.recipe.slope else outputs
        # The first outputs are 0 but for rounding, which must not break their ties.
        return beliefs._replace(mean=jnp.where(state.log.count > 0, mean, 0))

    def absorb(self, state: Refitted, encoded: Array, outcome: Array, wanted: Array) -> tuple[Any, Array]:
        form, fit = self.form(state.basis), state.fit
        outputs, tangents = self.linearise(state.basis.start, fit.params, encoded)
        stacked = jax.tree.map(lambda leaf: leaf[:, None], tangents)
        if self.recipe.slope:
            fitted = form.believe(fit.widths, tangents).mean[:, None]
            utilities = outputs[:, None] + fitted
            data = stacked, wanted[None], outcome[None], utilities, fitted
            rows = newton_rows(self.likelihood, *data, cautious=True, least=_LEAST_SLOPE)
        else:
            rows = design_rows(self.likelihood, stacked, wanted[None])
        widths, ok = form.add(fit.widths, rows, wanted)
        return fit._replace(widths=widths), ok

    def refit(self, state: Refitted, step: Array) -> tuple[Any, Array]:
        (start, key_data), log, fit = state.basis, state.log, state.fit

        def losses(network: Any, rows: Array) -> Array:
            utilities = network(log.inputs[:, rows].reshape(-1, log.inputs.shape[-1]))
            return jax.vmap(self.likelihood.loss, (1, 0))(
                utilities.reshape(-1, rows.size), log.outcomes[rows]
            )

        centre = jax.tree.map(lambda leaf: _CENTRES[self.recipe.network_form] * leaf, start.params)
        objective = Objective(losses, log.count, start.gradient_norm**2 * self.recipe.ridge / 2, centre)
        (params, moments), stable = self.model.train(
            objective, start, (fit.params, fit.moments), self.model.draw_batches(key_data, step)
        )
        widths, ok = self.form(state.basis).rebuild(
            fit.widths, lambda *block: self._rows(start, params, *log.block(*block)), log.count
        )
        return NetworkFit(params, moments, widths), stable & ok

    def first_tangents(self, basis: NetworkBasis, inputs: Any) -> list[ntk.Factor]:
        return self.linearise(basis.start, basis.start.params, self.encode(basis, inputs))[1]

    def linearise(self, start: Start, params: Any, encoded: Array) -> tuple[Array, list[ntk.Factor]]:
        """The utilities of some points, and the factors of their features."""
        network = self.model.network

        def one_point(x: Array) -> tuple[Array, list[ntk.Factor]]:
            output, factors = ntk.gradient_factors(network, params, x)
            if self.recipe.network_form == "theory":
                _, factors = ntk.gradient_factors(network, start.params, x)
            scaled = [ntk.Factor(inputs, signals / start.gradient_norm) for inputs, signals in factors]
            return output - initial_output(network, start, x), scaled

        return jax.vmap(one_point)(encoded)

    def _rows(self, start: Start, params: Any, encoded: Array, outcomes: Array, used: Array) -> Rows:
        """Rows for V alone. Their targets are 0, since training has taken up what the Newton steps found."""
        linearised = self.linearise(start, params, encoded.reshape(-1, encoded.shape[-1]))
        utilities, tangents = jax.tree.map(
            lambda leaf: leaf.reshape(-1, used.size, *leaf.shape[1:]), linearised
        )
        if not self.recipe.slope:
            return design_rows(self.likelihood, tangents, used)
        rows = newton_rows(
            self.likelihood, tangents, used, outcomes, utilities, utilities, least=_LEAST_SLOPE
        )
        return rows._replace(targets=jnp.zeros_like(rows.targets))
