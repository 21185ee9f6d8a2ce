"""Algorithm 3 of "Multi-Level Regression for Nonlinear Contextual Bandits and RL", less its constants.

`ml_vtr` supplies practical constants and `ml_vtr_paper` the theorem's.
"""

import abc
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.agents.episodic.planning import episode_number
from mlr_jax.agents.episodic.value_targeted import UpperBound, ValueTargeted
from mlr_jax.agents.levels import Levels
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Estimate, Units
from mlr_jax.core.numerics import fold
from mlr_jax.transitions.protocol import Steps


class MultiLevelVTR(ValueTargeted):
    @abc.abstractmethod
    def levels_at(self, spec: MDPSpec, k: ArrayLike) -> Levels:
        """The constants in episode k, counted from 1."""

    @abc.abstractmethod
    def level_bounds(self, mean: Array, bonus: Array) -> Array:
        """Each level's upper bound on an expectation, from f_hat and beta D."""

    @abc.abstractmethod
    def square(self, function: Float[Array, "states"]) -> Array:
        """V^2, as it is regressed."""

    @abc.abstractmethod
    def noise_bounds(
        self,
        function: Float[Array, "states"],
        mean: Float[Array, "2 levels"],
        bonus: Float[Array, "2 levels"],
    ) -> Float[Array, "2"]:
        """sigma_bar for the sample of V and for that of V^2, from the estimates at both."""

    def start_model(self, key: Array, spec: MDPSpec) -> Any:
        return self.kernels(spec).init(key, spec, self.levels_at(spec, 1).ridges)

    def upper_bound(self, state: AgentState) -> UpperBound:
        radii = self.levels_at(state.spec, episode_number(state)).radii
        predict = self.kernels(state.spec).predictor(state.learned.model, state.spec)

        def bound(stage: Array, function: Array) -> Array:
            f = predict(function)
            return fold(jnp.minimum, self.level_bounds(f.mean, radii[:, None, None] * f.width))  # line 6

        return bound

    def regress(self, state: AgentState, steps: Steps, units: Units, step: Array) -> tuple[Any, Info, Array]:
        spec, bank, kernels = state.spec, state.learned.model, self.kernels(state.spec)
        levels = self.levels_at(spec, episode_number(state))
        values = steps.functions[:, 0]
        steps = steps._replace(
            functions=jnp.stack([values, jax.vmap(self.square)(values)], axis=1)
        )  # line 13
        f: Estimate = kernels.predict_at(bank, spec, steps)
        noise = jax.vmap(self.noise_bounds)(values, f.mean, levels.radii[None, None] * f.width)  # line 14
        bank, placed, code = kernels.learn(bank, spec, steps, levels.assign, noise, step)  # lines 15 to 21
        info = {
            "level": placed.levels[:, 0],
            "weight": placed.weights[:, 0],
            "second_level": placed.levels[:, 1],
            "second_weight": placed.weights[:, 1],
            "variance_bound": (units.scale * noise[:, 0]) ** 2,
        }
        return bank, info, code
