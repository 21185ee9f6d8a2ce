"""Nonlinear kernels: a softmax of free, linear or neural logits."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from mlr_jax.core.arrays import array_field, require_shape
from mlr_jax.core.config import real, size
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.mdp_spec import FEATURES_LAYOUT, MDPSpec
from mlr_jax.core.model import Estimate
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels.adalevel import level_index
from mlr_jax.kernels.branches import refit_is_due, when
from mlr_jax.kernels.gauss_newton import fit_rows
from mlr_jax.kernels.least_squares import Bank
from mlr_jax.kernels.summation import RunningSum
from mlr_jax.models.networks import Start, batch_outputs, network_field, pack, start_network
from mlr_jax.transitions.linear import Blocks, Tabular
from mlr_jax.transitions.protocol import Place, Placed, Predictor, Steps, TransitionModel, place_active


class SoftmaxState(NamedTuple):
    """`fit` is the class linearised at `theta`, which has the form of a table's regression."""

    gram: RunningSum  # [levels, pairs, states, states]
    moments: RunningSum  # [levels, pairs, states]
    theta: Float[Array, "levels groups parameters"]  # less the initial weights
    ridges: Float[Array, "levels"]
    network: Start | None
    fit: Any


@register
class Softmax(TransitionModel):
    """Kernels P(. | s, a) = softmax(logits), fitted by a nonlinear least-squares oracle.

    With no arguments every (s, a, s') has a free logit. The width is that of the class linearised at the
    fit, which is a heuristic. No sample is kept, so an episode's cost does not grow with their number.

    Args:
        features: psi[s, a, s']. The logit is psi . theta, or the network's output at psi.
        network: A flax module with one output. Without features it reads the one-hot s, a and s'.
        spread: A logit's spread under the prior, over the number of states. At 1, a level with no data
            has about the width that it has in a table.
        refit_every: Episodes between refits. With None the gaps grow as 1/16 to 1/32 of the episodes.
        steps: Levenberg-Marquardt steps in a refit, from the last fit.
    """

    features: Any = array_field(None, FEATURES_LAYOUT, 4)
    network: Any = network_field(None)
    spread: float = real(1.0, above=0)
    refit_every: int | None = size(None)
    steps: int = size(4)

    def validate(self, spec: MDPSpec) -> None:
        if self.features is not None:
            shape = spec.states, spec.actions, spec.states, self.features.shape[-1]
            require_shape("Softmax's features", self.features, FEATURES_LAYOUT, shape)

    def init(self, key: Array, spec: MDPSpec, ridges: Array) -> SoftmaxState:
        inputs, network = self._inputs(spec), None
        if self.network is not None:
            length: Any = jnp.sqrt((inputs**2).sum(axis=-1).mean())
            network = start_network(
                key, self.network, BanditSpec(1, inputs.shape[-1], feature_norm=length), None
            )
        count = inputs.shape[-1] if network is None else ravel_pytree(network.params)[0].size
        needed = 4 * count * (3 * spec.pairs * spec.states + 2 * len(inputs) * count)
        refuse_above(MAX_STATE_BYTES, needed, "Softmax's Jacobian", "use fewer states or parameters")

        theta = jnp.zeros((ridges.size, len(inputs), count), ridges.dtype)
        slopes = jax.jacfwd(partial(self._logits, network, inputs[0]))(theta[0, 0])
        typical = ((slopes - slopes.mean(axis=1, keepdims=True)) ** 2).sum(axis=-1).mean()
        ridges *= jnp.where(typical > 0, typical, 1) / (self.spread * spec.states) ** 2
        moments = jnp.zeros((ridges.size, spec.pairs, spec.states), ridges.dtype)
        gram = jnp.zeros((*moments.shape, spec.states), ridges.dtype)
        empty = SoftmaxState(
            RunningSum(gram, gram), RunningSum(moments, moments), theta, ridges, network, None
        )
        return self._refit(spec, 0, empty)

    def predictor(self, state: SoftmaxState, spec: MDPSpec) -> Predictor:
        return Tabular().predictor(state.fit, spec)

    def predict(self, state: SoftmaxState, spec: MDPSpec, values: Array) -> Estimate:
        return Tabular().predict(state.fit, spec, values)

    def predict_at(self, state: SoftmaxState, spec: MDPSpec, steps: Steps) -> Estimate:
        return Tabular().predict_at(state.fit, spec, steps)

    def learn(
        self, state: SoftmaxState, spec: MDPSpec, steps: Steps, place: Place, hints: Any, clock: Array
    ) -> tuple[SoftmaxState, Placed, Array]:
        before = self.predict_at(state, spec, steps)
        levels, weights = jax.vmap(partial(place_active, place))(before.width, hints, steps.active)
        pairs, inputs = Tabular().inputs(spec, steps)
        weighted = weights[..., None] ** 2 * inputs

        def tally(total: RunningSum, terms: Array) -> RunningSum:
            return total.add(jnp.zeros_like(total.value).at[level_index(levels), pairs[:, None]].add(terms))

        state = state._replace(
            gram=tally(state.gram, weighted[..., None] * inputs[..., None, :]),
            moments=tally(state.moments, weighted * steps.targets[..., None]),
        )
        state = when(refit_is_due(clock + 1, self.refit_every), partial(self._refit, spec, self.steps), state)
        code = first_fault((~jnp.isfinite(state.theta).all(), Code.FIT_FAILED))
        return state, Placed(levels, weights, before), code

    def _inputs(self, spec: MDPSpec) -> Float[Array, "groups rows states inputs"]:
        """The features, in the planner's order of pairs. Groups share no parameter, and are fitted apart."""
        states, actions = spec.states, spec.actions
        if self.features is not None:
            return as_float(self.features).swapaxes(0, 1).reshape(1, spec.pairs, states, -1)
        if self.network is None:
            return jnp.broadcast_to(as_float(np.eye(states)), (spec.pairs, 1, states, states))
        action, state, reached = jnp.indices((actions, states, states))
        parts = (state, states), (action, actions), (reached, states)
        hot = jnp.concatenate([jax.nn.one_hot(*part) for part in parts], axis=-1)
        return as_float(hot).reshape(1, spec.pairs, states, -1)

    def _logits(self, start: Start | None, inputs: Float[Array, "rows states inputs"], theta: Array) -> Array:
        if start is None:
            return einsum("rsm,m->rs", inputs, theta)
        first, unravel = ravel_pytree(start.params)
        flat = start.input_scale * inputs.reshape(-1, inputs.shape[-1])
        outputs = batch_outputs(self.network, start, pack(self.network, unravel(first + theta)), flat)
        return outputs.reshape(inputs.shape[:2])

    def _refit(self, spec: MDPSpec, steps: int, state: SoftmaxState) -> SoftmaxState:
        inputs = self._inputs(spec)

        def one_group(ridge: Array, inputs: Array, theta: Array, gram: Array, moments: Array) -> Any:
            logits = partial(self._logits, state.network, inputs)
            theta, factor = fit_rows(logits, theta, gram, moments, ridge, steps)
            return (
                jnp.where(jnp.isfinite(factor).all(), theta, jnp.nan),
                jax.nn.softmax(logits(theta)),
                factor,
            )

        def one_level(level: tuple[Array, ...]) -> Any:
            ridge, theta, *sums = level
            grouped = (part.reshape(*inputs.shape[:2], *part.shape[1:]) for part in sums)
            return jax.vmap(partial(one_group, ridge))(inputs, theta, *grouped)

        levels = state.ridges, state.theta, state.gram.value, state.moments.value
        theta, probs, factor = jax.lax.map(one_level, levels)
        shape = -1, spec.pairs, spec.states
        factor = (
            factor.reshape(*shape, spec.states).transpose(1, 2, 0, 3).reshape(spec.pairs, spec.states, -1)
        )
        bank = Bank(factor, probs.reshape(shape).swapaxes(0, 1))
        return state._replace(theta=theta, fit=Blocks(bank, None))
