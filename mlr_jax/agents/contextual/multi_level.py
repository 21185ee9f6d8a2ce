"""Algorithm 1 of "Multi-Level Regression for Nonlinear Contextual Bandits and RL", less its constants.

`ucb_mlr` supplies practical constants and `ucb_mlr_paper` the theorem's. Both work on rewards
rescaled to [0, 1], so R = 1.
"""

import abc
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, ArrayLike, Bool

from mlr_jax.agents.contextual.bounded import BoundedAgent, range_units
from mlr_jax.agents.levels import Levels
from mlr_jax.core.agent import AgentState, Info
from mlr_jax.core.config import part
from mlr_jax.core.environment import Scene
from mlr_jax.core.model import Estimate, Model, Units
from mlr_jax.core.numerics import fold
from mlr_jax.core.observations import Decision, Observation, Sample
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, earliest
from mlr_jax.kernels.adalevel import level_index
from mlr_jax.kernels.argmax import masked_argmax
from mlr_jax.models.linear import Linear

MAX_VARIANCE = 0.25  # of a reward in [0, 1]


class Banks(struct.PyTreeNode):
    """The level-wise regressions for the mean (f_hat) and for the second moment (g_hat).

    `two_valued` says that every reward so far was at an end of its range.
    """

    mean: Any
    second_moment: Any
    two_valued: Bool[Array, ""]


class MultiLevelUCB(BoundedAgent):
    model: Model = part(Model, Linear())
    second_moment: Model = part(Model, Linear())
    scores_are_bounds = True

    @abc.abstractmethod
    def levels_at(self, spec: BanditSpec, t: ArrayLike) -> tuple[Levels, Levels | None]:
        """Both banks' constants in round t, counted from 1. None stands for no second bank."""

    @property
    @abc.abstractmethod
    def centre(self) -> float:
        """What is subtracted from a rescaled reward before it is regressed."""

    @abc.abstractmethod
    def upper_bounds(self, f: Estimate, levels: Levels) -> Array:
        """Each level's upper bound on the rescaled mean."""

    @abc.abstractmethod
    def variance_bound(
        self, f: Estimate, levels: Levels, g: Estimate | None, second_levels: Levels | None, two_valued: Array
    ) -> Array:
        """sigma_bar^2 at the played arm."""

    @abc.abstractmethod
    def second_sample(self, f: Estimate, levels: Levels, reward: Array, noise: Array) -> tuple[Array, Array]:
        """The second bank's target, and a bound on its standard deviation given sigma_bar."""

    def start(self, key: Array, spec: BanditSpec) -> Banks:
        mean_key, second_key = jax.random.split(key)
        levels, second_levels = self.levels_at(spec, 1)
        units = range_units(spec, self.centre)
        mean = self.model.init(mean_key, spec, levels.ridges, units)
        squares = Units(0.0, units.scale**2)
        second = second_levels and self.second_moment.init(second_key, spec, second_levels.ridges, squares)
        return Banks(mean, second, jnp.bool_(True))

    def decide(self, key: Array, state: AgentState, observation: Observation) -> Decision:
        levels, _ = self.levels_at(state.spec, state.status.updates + 1)
        f = self.model.predict(state.learned.mean, observation, state.spec.arms)
        bounds = fold(jnp.minimum, self.upper_bounds(f, levels), axis=1)  # line 5
        action, probs = masked_argmax(key, bounds, observation.available)
        return Decision(action, range_units(state.spec, 0).to_reward(bounds), probs)

    def learn(self, key: Array, state: AgentState, sample: Sample, step: Array) -> tuple[Banks, Info, Array]:
        banks, point = state.learned, sample.point
        levels, second_levels = self.levels_at(state.spec, state.status.updates + 1)
        units, (low, high) = range_units(state.spec, 0), state.spec.reward_range
        reward = jnp.clip(units.to_target(sample.feedback), 0, 1)

        f = self.model.predict_at(banks.mean, point)
        g = second_levels and self.second_moment.predict_at(banks.second_moment, point)
        variance = self.variance_bound(f, levels, g, second_levels, banks.two_valued)  # line 6
        noise = jnp.sqrt(variance)

        level, weight = levels.assign(f.width, noise)  # line 7
        weight *= sample.weight
        target = reward - self.centre
        mean, code = self.model.update(banks.mean, point, target, weight, level_index(level), step)  # (4.1)
        kept = sample.weight * (code == Code.OK.value).astype(weight.dtype)
        info = {
            "level": jnp.where(kept > 0, level, 0),
            "weight": kept * weight,
            "variance_bound": units.scale**2 * variance,
        }

        second = None
        if g is not None and second_levels is not None:
            target, noise = self.second_sample(f, levels, reward, noise)
            level, weight = second_levels.assign(g.width, noise)  # line 8
            weight *= kept
            second, second_code = self.second_moment.update(  # (4.2)
                banks.second_moment, point, target, weight, level_index(level), step
            )
            code = earliest(code, second_code)
            stored = (kept > 0) & (second_code == Code.OK.value)
            info |= {
                "second_level": jnp.where(stored, level, 0),
                "second_weight": jnp.where(stored, weight, 0),
            }

        interior = (kept > 0) & (sample.feedback > low) & (sample.feedback < high)
        return Banks(mean, second, banks.two_valued & ~interior), info, code

    def audit(self, decision: Decision, info: Info, scene: Scene) -> Info:
        held = super().audit(decision, info, scene)
        if scene.variances is not None:
            held["variance_bound_held"] = scene.variances[decision.action] <= info["variance_bound"]
        return held
