"""Learners that keep their comparisons, take a cheap step after each, and refit on a schedule."""

import abc
import math
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Bool, Float, Int32

from mlr_jax.core.limits import refuse_past_capacity
from mlr_jax.core.numerics import choose, float_dtype
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels.branches import refit_is_due, seed_by_seed, when
from mlr_jax.preferences.learner import Comparison, Learner
from mlr_jax.preferences.rows import Form


class Log(struct.PyTreeNode):
    """Useful comparisons, in the order in which they came. Rows past `count` are finite and unused."""

    inputs: Float[Array, "arms room size"]
    outcomes: Float[Array, "room"]
    count: Int32[Array, ""]

    def append(self, inputs: Array, outcome: Array, wanted: Array) -> "Log":
        row = jnp.where(wanted, self.count, self.outcomes.size)
        return Log(
            self.inputs.at[:, row].set(inputs, mode="drop"),
            self.outcomes.at[row].set(outcome, mode="drop"),
            self.count + wanted.astype(jnp.int32),
        )

    def block(self, block: Array, size: int) -> tuple[Array, Array, Bool[Array, "size"]]:
        """A block's inputs and outcomes, and which of its rows are in use."""
        used = block * size + jnp.arange(size, dtype=jnp.int32) < self.count
        return take_block(self.inputs, block, size, 1), take_block(self.outcomes, block, size, 0), used


def take_block(array: Array, block: Array, size: int, axis: int) -> Array:
    return jax.lax.dynamic_slice_in_dim(array, block * size, size, axis)


class Refitted(struct.PyTreeNode):
    """What each seed draws once, the comparisons, and what has been learned from them."""

    basis: Any
    log: Log
    fit: Any


class RefittingLearner(Learner):
    @abc.abstractmethod
    def draw_basis(self, key: Array) -> Any: ...

    @abc.abstractmethod
    def encode(self, basis: Any, inputs: Float[Array, "points dim"]) -> Float[Array, "points size"]:
        """What the log keeps of some points."""

    @abc.abstractmethod
    def form(self, basis: Any) -> Form:
        """The form of the V that sets the size of the log's blocks."""

    @abc.abstractmethod
    def first_fit(self, basis: Any, log: Log) -> Any: ...

    @abc.abstractmethod
    def absorb(self, state: Refitted, encoded: Array, outcome: Array, wanted: Array) -> tuple[Any, Array]:
        """The fit after an online step on one comparison, and whether that was sound."""

    @abc.abstractmethod
    def refit(self, state: Refitted, step: Array) -> tuple[Any, Array]:
        """The fit to the whole log, and whether it is sound."""

    def init(self, key: Array) -> Refitted:
        basis, spec = self.draw_basis(key), self.spec
        block = self.form(basis).block
        room = math.ceil(spec.rounds / block) * block
        size = jax.eval_shape(self.encode, basis, jnp.zeros((1, spec.dim), float_dtype())).size
        inputs = jnp.zeros((self.likelihood.arms, room, size), float_dtype())
        log = Log(inputs, jnp.zeros(room, float_dtype()), jnp.int32(0))
        return Refitted(basis, log, self.first_fit(basis, log))

    def update(self, state: Refitted, comparison: Comparison, step: Array) -> tuple[Refitted, Array]:
        full = comparison.useful & (state.log.count == self.spec.rounds)
        wanted, encoded = comparison.useful & ~full, self.encode(state.basis, comparison.inputs)
        fit, absorbed = self.absorb(state, encoded, comparison.outcome, wanted)
        absorbed |= ~wanted
        state = state.replace(log=state.log.append(encoded, comparison.outcome, wanted & absorbed))

        def refit(carry: tuple[Any, Array]) -> tuple[Any, Array]:
            return _refit_or_keep(self, state.replace(fit=carry[0]), step)

        due = refit_is_due(step + 1, self.recipe.refit_every)
        due |= wanted & self.form(state.basis).must_rebuild(state.log.count)
        fit, ok = when(due & comparison.accepted & ~full & absorbed, refit, (fit, absorbed))
        return state.replace(fit=fit), first_fault((full, Code.BUFFER_FULL), (~ok, Code.FIT_FAILED))

    def fit_all(
        self, key: Array, state: Any, inputs: Array, outcomes: Array, count: Array
    ) -> tuple[Any, Array]:
        state = self.init(key) if state is None else state
        encoded = jax.vmap(self.encode, (None, 0))(state.basis, inputs)
        log = Log(
            state.log.inputs.at[:, : outcomes.size].set(encoded),
            state.log.outcomes.at[: outcomes.size].set(outcomes),
            count,
        )
        fit, ok = self.refit(state.replace(log=log), jnp.int32(0))
        return Refitted(state.basis, log, fit), first_fault((~ok, Code.FIT_FAILED))

    def first_tangents(self, basis: Any, inputs: Any) -> Any:
        """The tangents of some points before anything is learned."""
        return self.encode(basis, inputs)

    def refuse_long_horizon(self) -> None:
        refuse_past_capacity(type(self.model).__name__, self.spec.rounds, self.model.capacity)


@seed_by_seed
def _refit_or_keep(learner: RefittingLearner, state: Refitted, step: Array) -> tuple[Any, Array]:
    fit, ok = learner.refit(state, step)
    return choose(ok, fit, state.fit), ok
