"""Densities from a network of (s, a, s'), which is evaluated on a coarse grid of knots and interpolated.

A network on every pair of quadrature nodes would cost 30 times as much in one dimension, and more in two.
"""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.grids import Grid
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels import least_squares
from mlr_jax.models.groups import head_of, stack
from mlr_jax.transitions.banks import add_samples
from mlr_jax.transitions.stages import Confidence, Optimist, Samples, StageModel

_KNOTS_ALONG_AN_AXIS = {1: 12, 2: 5, 3: 3}
_REACH = 3  # a coordinate of the network's input runs from minus this to this


class KnotStages(StageModel):
    """The network gives a table T[a, I, J] over knots, and P V at knot I is the sum of T[a, I, J] u_J.

    Here u_J is the average of V round knot J. A finite problem's knots are its states.
    """

    @property
    def knots(self) -> Grid:
        grid = self.spec.grid
        return (
            grid if self.spec.box is None else Grid(min(grid.side, _KNOTS_ALONG_AN_AXIS[grid.dim]), grid.dim)
        )

    @property
    def network_spec(self) -> BanditSpec:
        """A spec under which the network takes `inputs` as they are."""
        dim = 2 * self.knots.dim + self.spec.actions
        return BanditSpec(1, dim, feature_norm=dim**0.5)

    def inputs(self, width: int) -> Float[Array, "actions*knots*knots inputs"]:
        """Every (a, I, J). Each will take `width` numbers."""
        shape = self.spec.actions, self.knots.size, self.knots.size
        needed = 4 * width * self.spec.actions * self.knots.size**2
        refuse_above(MAX_STATE_BYTES, needed, "the network's gradients", "use fewer states, or Linear()")
        action, start, end = np.indices(shape).reshape(3, -1)
        points, signs = _REACH * (2 * self.knots.points - 1), 2 * np.eye(self.spec.actions) - 1
        return as_float(np.concatenate([points[start], signs[action], points[end]], axis=1))

    @property
    def _shares(self) -> Float[np.ndarray, "states knots"]:
        return np.asarray(self.knots.shares(self.spec.grid.points, np))

    def averages(self, functions: Float[Array, "*stages states"]) -> Float[Array, "*stages knots"]:
        masses = self._shares * self.spec.grid.weights[:, None]
        return einsum("...n,nj->...j", functions, as_float(masses / masses.sum(axis=0)))

    def at_nodes(self, table: Float[Array, "actions*knots"]) -> Float[Array, "actions states"]:
        """An upper bound is convex in the features, so its interpolation is still one."""
        return einsum("ai,ni->an", table.reshape(self.spec.actions, -1), as_float(self._shares))

    def starts(self, samples: Samples) -> Float[Array, "stages knots"]:
        return self.knots.shares(self.spec.position(samples.states))


class TangentState(NamedTuple):
    gradients: Float[Array, "actions knots knots features"]
    banks: least_squares.Bank


class TangentStages(KnotStages):
    """For `NTK`: the network linearised at its initial weights."""

    def init(self, key: Array, confidence: Confidence) -> TangentState:
        spec, basis = self.spec, self.model.draw_basis(key, self.network_spec)
        gradients = jax.vmap(self.model.embed, (None, 0))(basis, self.inputs(self.model.features))
        samples = spec.rounds * spec.horizon // self.count
        bank = least_squares.empty_bank(gradients.shape[1], as_float(confidence.ridge)[None], rounds=samples)
        shape = spec.actions, self.knots.size, self.knots.size, -1
        return TangentState(gradients.reshape(shape), stack(bank, self.count))

    def optimist(self, state: TangentState, confidence: Confidence) -> Optimist:
        def bound(kernel: Array, function: Array) -> Array:
            inputs = einsum("j,aijp->aip", self.averages(function), state.gradients)
            mean, width = least_squares.predict(head_of(state.banks, kernel), inputs)
            return self.at_nodes(mean + confidence.root * width)

        return bound

    def learn(
        self, state: TangentState, samples: Samples, confidence: Confidence, clock: Array
    ) -> tuple[TangentState, Array]:
        actions = jax.nn.one_hot(samples.actions, self.spec.actions, dtype=state.gradients.dtype)
        weights = einsum("ha,hi,hj->haij", actions, self.starts(samples), self.averages(samples.functions))
        inputs, targets = einsum("haij,aijp->hp", weights, state.gradients), samples.targets(self.spec)
        banks, code = add_samples(state.banks, samples.kernels, inputs, targets, samples.active, clock)
        return state._replace(banks=banks), code

    def log_cover(self, ball: ArrayLike) -> Any:
        return self.cover_of_ball(self.model.features + 1, ball)
