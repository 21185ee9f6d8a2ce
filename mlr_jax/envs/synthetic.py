"""What the synthetic reward bandits share: random unit arms, the noise, and the reward's units."""

import abc

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int32

from mlr_jax.core.config import choice, flag, real, size
from mlr_jax.core.environment import Environment, Metrics, Scene
from mlr_jax.core.observations import Arms
from mlr_jax.core.specs import BanditSpec
from mlr_jax.envs.noise import NOISE_BOUNDS, unit_noise


class Instance(struct.PyTreeNode):
    """One seed's problem. `arms` holds the arms' directions if they are fixed."""

    theta: Float[Array, "dim"]
    noise_direction: Float[Array, "dim"]
    arms: Float[Array, "arms dim"] | None
    jump_round: Int32[Array, ""]


class SyntheticBandit(Environment):
    """Each arm is a unit vector u, whose mean lies in [1/4, 3/4] and depends on u . theta."""

    dim: int = size(8)
    arms: int = size(16)
    noise: float = real(0.1, at_least=0)
    heteroscedastic: bool = flag(False)
    fixed_arms: bool = flag(False)
    noise_kind: str = choice(*NOISE_BOUNDS)
    noise_jump: float = real(1.0, at_least=0)
    scale: float = real(1.0, above=0)
    shift: float = real(0.0)

    @abc.abstractmethod
    def directions(self, key: Array, count: int) -> Float[Array, "count dim"]:
        """Random unit vectors."""

    @abc.abstractmethod
    def features(self, directions: Float[Array, "arms dim"]) -> Float[Array, "arms dim"]:
        """What the agent sees of the arms."""

    @abc.abstractmethod
    def alignment(self, features: Float[Array, "arms dim"], direction: Float[Array, "dim"]) -> Array:
        """u . direction for each arm, read from the features so that u need not be stored too."""

    @abc.abstractmethod
    def mean(self, alignment: Float[Array, "arms"]) -> Float[Array, "arms"]:
        """The mean reward, given u . theta."""

    def spec(self, rounds: int) -> BanditSpec:
        largest_noise = self.noise * max(1, self.noise_jump) * NOISE_BOUNDS[self.noise_kind]
        margin = max(0, largest_noise - 0.25)
        reward_range = (self.shift - self.scale * margin, self.shift + self.scale * (1 + margin))
        return BanditSpec(arms=self.arms, dim=self.dim, rounds=rounds, reward_range=reward_range)

    def init(self, key: Array, spec: BanditSpec) -> Instance:
        parameter_key, arms_key = jax.random.split(key)
        theta, noise_direction = self.directions(parameter_key, 2)
        arms = self.directions(arms_key, self.arms) if self.fixed_arms else None
        return Instance(theta, noise_direction, arms, jnp.int32(spec.rounds // 2))

    def observe(self, key: Array, state: Instance, step: Array) -> Scene:
        directions = self.directions(key, self.arms) if state.arms is None else state.arms
        features = self.features(directions)
        means = self.mean(self.alignment(features, state.theta))
        spread = jnp.full_like(means, self.noise * jnp.where(step < state.jump_round, 1, self.noise_jump))
        if self.heteroscedastic:
            spread *= abs(self.alignment(features, state.noise_direction))
        return Scene(
            Arms(features),
            means=self.shift + self.scale * means,
            variances=(self.scale * spread) ** 2,
            private=(means, spread),
        )

    def respond(
        self, key: Array, state: Instance, scene: Scene, action: Array
    ) -> tuple[Instance, Array, Metrics]:
        # Working before the shift keeps the regret's digits.
        means, spread = scene.private
        reward = means[action] + spread[action] * unit_noise(key, self.noise_kind)
        regret = means.max() - means[action]
        return state, self.shift + self.scale * reward, {"regret": self.scale * regret}
