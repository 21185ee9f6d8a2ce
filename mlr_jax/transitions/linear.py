"""Kernels that are linear in their parameters: mixtures of known features, and tables."""

import abc
import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Complexity, Estimate
from mlr_jax.core.numerics import einsum, fold, weighted_sum
from mlr_jax.core.registry import register
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels import least_squares
from mlr_jax.kernels.adalevel import level_index
from mlr_jax.kernels.least_squares import Bank
from mlr_jax.models.groups import head_of, stack, with_head
from mlr_jax.transitions.protocol import Place, Placed, Predictor, Steps, TransitionModel, place_active

_VECTOR = 16
_FLAT_STATES = 32  # a larger table costs more to lay out anew than its plan saves


class Blocks(NamedTuple):
    """A bank for each block. `owed` holds what rounding left out, so millions of like samples all count."""

    bank: Bank
    owed: Any


def _predict_each(bank: Bank, inputs: Float[Array, "functions dim"]) -> Estimate:
    return jax.tree.map(lambda *parts: jnp.stack(parts), *(least_squares.predict(bank, x) for x in inputs))


class LinearKernels(TransitionModel):
    """P V = x . theta, where a sample's x touches one block of theta."""

    @abc.abstractmethod
    def dim(self, spec: MDPSpec) -> int:
        """The length of a block."""

    @abc.abstractmethod
    def inputs(self, spec: MDPSpec, steps: Steps) -> tuple[Array, Float[Array, "horizon functions dim"]]:
        """Each step's block, and each sample's x."""

    def init(self, key: Array, spec: MDPSpec, ridges: Array) -> Blocks:
        needed = 2 * ridges.nbytes * self.blocks(spec) * self.dim(spec) ** 2
        remedy = "a table grows as states^3, so give the spec a few features, or use UCBVI or PSRL"
        refuse_above(MAX_STATE_BYTES, needed, "one seed's regressions", remedy)
        bank = stack(least_squares.empty_bank(self.dim(spec), ridges), self.blocks(spec))
        return Blocks(bank, jax.tree.map(jnp.zeros_like, bank))

    def predict_at(self, state: Blocks, spec: MDPSpec, steps: Steps) -> Estimate:
        def one_step(sample: tuple[Array, Array]) -> Estimate:
            return _predict_each(head_of(state.bank, sample[0]), sample[1])

        return jax.vmap(one_step)(self.inputs(spec, steps))

    def learn(
        self, state: Blocks, spec: MDPSpec, steps: Steps, place: Place, hints: Any, clock: Array
    ) -> tuple[Blocks, Placed, Array]:
        def one_step(carry: tuple[Bank, Array], step: Any) -> tuple[tuple[Bank, Array], Placed]:
            (owed, taken), (block, inputs, targets, active, hints) = carry, step
            own = head_of(owed, block)
            bank = jax.tree.map(jnp.add, head_of(state.bank, block), own)._replace(owed=own)
            before = _predict_each(bank, inputs)
            levels, weights = place_active(place, before.width, hints, active)
            for x, y, weight, level in zip(inputs, targets, weights, level_index(levels), strict=True):
                bank, ok = least_squares.add_sample(bank, x, y, weight, level)
                taken &= ok
            return (with_head(owed, block, bank.owed), taken), Placed(levels, weights, before)

        rows = *self.inputs(spec, steps), steps.targets, steps.active, hints
        (owed, taken), placed = jax.lax.scan(one_step, (state.owed, jnp.bool_(True)), rows)
        code = first_fault((~taken, Code.FIT_FAILED))
        return Blocks(*least_squares.pay(state.bank, owed)), placed, code

    def complexity(self, spec: MDPSpec) -> Complexity:
        # This sets the number of levels, so it may not read the spec's arrays. It takes B |x| = sqrt(d).
        parameters = self.blocks(spec) * self.dim(spec)
        size = Complexity.of_ball(parameters, 1, math.sqrt(parameters), spec.rounds * spec.horizon)
        return size._replace(ridge_per_lambda=1 / (4 * self.blocks(spec) * self.norm(spec) ** 2))


@register
class Tabular(LinearKernels):
    """Any kernel: the linear mixture of one-hot features, whose regression has a block for each (s, a).

    It ignores the spec's features. Memory, and the time of each stage of a plan, grow as
    levels x actions x states^3.
    """

    def dim(self, spec: MDPSpec) -> int:
        return spec.states

    def blocks(self, spec: MDPSpec) -> int:
        return spec.pairs

    def inputs(self, spec: MDPSpec, steps: Steps) -> tuple[Array, Array]:
        return steps.actions * spec.states + steps.states, steps.functions

    def predict(self, state: Blocks, spec: MDPSpec, values: Array) -> Estimate:
        factor, theta = state.bank[:2]
        whitened = jax.lax.optimization_barrier(fold(jnp.add, values[None, :, None] * factor, axis=1))
        widths = jnp.sqrt((whitened.reshape(theta.shape) ** 2).sum(axis=-1))
        estimate = Estimate(einsum("bls,s->bl", theta, values), widths)
        return jax.tree.map(lambda part: part.T.reshape(-1, spec.actions, spec.states), estimate)

    def predictor(self, state: Blocks, spec: MDPSpec) -> Predictor:
        states, shape = spec.states, (state.bank.theta.shape[1], spec.actions, spec.states)
        if states > _FLAT_STATES:
            return partial(self.predict, state, spec)
        # Small blocks go last, where they make the longest axis. A CPU runs it best in whole vectors.
        rows = math.prod(shape)
        padding = (0, 0), (0, -rows % _VECTOR)
        theta = jnp.pad(state.bank.theta.T.reshape(states, rows), padding)
        factor = state.bank.factor.reshape(spec.pairs, states, -1, states).transpose(1, 3, 2, 0)
        factor = jnp.pad(factor.reshape(-1, rows), padding).reshape(states, states, -1)

        def predict(values: Array) -> Estimate:
            width = jnp.sqrt(fold(jnp.add, weighted_sum(values, factor, _FLAT_STATES) ** 2))
            estimate = jax.lax.optimization_barrier(
                Estimate(weighted_sum(values, theta, _FLAT_STATES), width)
            )
            return jax.tree.map(lambda part: part[:rows].reshape(shape), estimate)

        return predict


class Mixture(LinearKernels):
    """P(s' | s, a) = phi[s, a, s'] . theta, for the spec's features. Users spell it `Linear()`."""

    def dim(self, spec: MDPSpec) -> int:
        return spec.features.shape[-1]

    def norm(self, spec: MDPSpec) -> Any:
        return spec.weight_bound

    def inputs(self, spec: MDPSpec, steps: Steps) -> tuple[Array, Array]:
        features, reached = spec.features_at(steps.states, steps.actions)
        values = jnp.take_along_axis(steps.functions, reached[:, None], 2, mode="clip")
        return jnp.zeros_like(steps.states), jax.vmap(weighted_sum)(values.mT, features)

    def predictor(self, state: Blocks, spec: MDPSpec) -> Predictor:
        dim, shape = self.dim(spec), (-1, spec.actions, spec.states)
        bank = head_of(state.bank, jnp.int32(0))
        factor = bank.factor.reshape(dim, -1, dim).mT
        features = spec.features.transpose(2, 3, 1, 0).reshape(-1, dim, spec.pairs)
        successors = None if spec.successors is None else spec.successors.T.reshape(-1, spec.pairs)

        def predict(values: Array) -> Estimate:
            if successors is None:
                x = weighted_sum(values, features)
            else:
                x = fold(jnp.add, values[successors][:, None] * features)
            x = jax.lax.optimization_barrier(x)
            width = jnp.sqrt(fold(jnp.add, weighted_sum(factor, x) ** 2))
            estimate = jax.lax.optimization_barrier(Estimate(weighted_sum(bank.theta.T, x), width))
            return jax.tree.map(lambda part: part.reshape(shape), estimate)

        return predict
