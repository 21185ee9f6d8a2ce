"""Mean rewards, for problems that do not tell them. The papers all assume that they are known."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, float_dtype
from mlr_jax.core.trajectories import Trajectory
from mlr_jax.kernels.summation import RunningSum


class RewardTally(NamedTuple):
    """Each pair's count, and its sums of rewards and of their squares, in units of the largest reward."""

    sums: RunningSum  # [3, actions, states]

    @classmethod
    def empty(cls, spec: MDPSpec) -> "RewardTally":
        zeros = jnp.zeros((3, spec.actions, spec.states), float_dtype())
        return cls(RunningSum(zeros, zeros))

    def add(self, spec: MDPSpec, episode: Trajectory) -> "RewardTally":
        rewards = episode.rewards / _unit(spec)
        terms = jnp.stack([as_float(episode.active), rewards, rewards**2])
        own = jnp.zeros_like(self.sums.value).at[:, episode.actions, episode.states].add(terms)
        return RewardTally(self.sums.add(own))

    def upper_bounds(self, spec: MDPSpec, episode: Array) -> Float[Array, "actions states"]:
        """An empirical Bernstein bound. Its last term lets an action return after a run of zeros."""
        count, total, squares = self.sums.value
        share = 1 / jnp.maximum(count, 1)
        mean, margin = share * total, share * jnp.log(2 + as_float(episode))
        variance = jnp.maximum(share * squares - mean**2, 0)
        bound = jnp.minimum(mean + jnp.sqrt(2 * variance * margin) + margin, 1)
        return _unit(spec) * jnp.where(count > 0, bound, 1)

    def posterior(self, spec: MDPSpec) -> tuple[Array, Array]:
        """The mean and standard deviation, for a standard normal prior and noise."""
        count, total, _ = self.sums.value
        return _unit(spec) * total / (count + 1), _unit(spec) / jnp.sqrt(count + 1)


def _unit(spec: MDPSpec) -> Array:
    return jnp.minimum(spec.max_reward, spec.return_bound)
