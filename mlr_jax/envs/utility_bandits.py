"""The synthetic problems of the neural dueling bandits paper, and their extension to rankings."""

import math
from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.config import choice, flag, real, size
from mlr_jax.core.environment import Environment, Metrics, Scene
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.observations import Arms
from mlr_jax.core.rankings import MAX_SLATE, RankingSpec
from mlr_jax.core.registry import register
from mlr_jax.core.specs import LINKS, BanditSpec
from mlr_jax.envs.comparisons import duel_outcome, rank, regrets
from mlr_jax.kernels.draws import uniform
from mlr_jax.kernels.likelihoods import win_probability


class UtilityBandit(Environment):
    """Fresh features in each round, and one theta for each seed, all uniform on (-1, 1)^dim."""

    reward: str = choice("square", "cosine", "linear")
    dim: int = size(5)
    arms: int = size(5)
    scale: float | None = real(None, above=0)
    frequency: float | None = real(None, above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frequency is not None and self.reward != "cosine":
            raise InputError(f"{type(self).__name__}: frequency applies only to reward='cosine'")

    def init(self, key: Array, spec: BanditSpec) -> Array:
        return 2 * uniform(key, (self.dim,)) - 1

    def observe(self, key: Array, state: Array, step: Array) -> Scene:
        features = 2 * uniform(key, (self.arms, self.dim)) - 1
        utilities = einsum("kd,d->k", features, state)
        if self.reward == "square":
            utilities = utilities**2
        if self.reward == "cosine":
            utilities = jnp.cos((3 if self.frequency is None else self.frequency) * utilities)
        scale = (10 if self.reward == "square" else 1) if self.scale is None else self.scale
        return Scene(Arms(features), scale * utilities)

    def _sizes(self, rounds: int) -> dict[str, Any]:
        return {"arms": self.arms, "dim": self.dim, "rounds": rounds, "feature_norm": math.sqrt(self.dim / 3)}


@register
class DuelingBandit(UtilityBandit):
    """Duels between arms whose hidden utility is f = 10 (x . theta)^2, cos(3 x . theta) or x . theta.

    Features and theta are uniform on (-1, 1)^dim. The first arm wins with chance link(f_1 - f_2). "regret"
    is the best f less the mean of the two, and "weak_regret" the best f less the better of the two.

    Args:
        reward: "square", "cosine" or "linear".
        dim: Length of a feature vector.
        arms: Arms in each round.
        scale: Replaces the multiplier of f, which is 10 for "square" and otherwise 1.
        frequency: Replaces the cosine's 3.
        link: "logistic" (Bradley-Terry) or "thurstone" (the normal distribution function).
        ties: The chance that two equal arms tie. Ties leave the mean feedback as it was.
    """

    link: str = choice(*LINKS)
    ties: float = real(0.0, at_least=0, at_most=1)

    def spec(self, rounds: int) -> BanditSpec:
        return BanditSpec(**self._sizes(rounds), feedback="duel", link=self.link)

    def respond(self, key: Array, state: Array, scene: Scene, action: Array) -> tuple[Array, Array, Metrics]:
        assert scene.means is not None
        first, second = scene.means[action]
        return state, duel_outcome(key, first - second, self.link, self.ties), regrets(scene.means, action)


@register
class BinaryBandit(UtilityBandit):
    """One arm is played, and gives 1 with chance link(f). Regret is in chances.

    The utility f and the arguments are those of `DuelingBandit`.
    """

    link: str = choice(*LINKS)

    def spec(self, rounds: int) -> BanditSpec:
        return BanditSpec(**self._sizes(rounds), feedback="binary", link=self.link)

    def observe(self, key: Array, state: Array, step: Array) -> Scene:
        scene = super().observe(key, state, step)
        assert scene.means is not None
        chances, misses = win_probability(scene.means, self.link), win_probability(-scene.means, self.link)
        return Scene(scene.observation, chances, chances * misses, private=misses)

    def respond(self, key: Array, state: Array, scene: Scene, action: Array) -> tuple[Array, Array, Metrics]:
        # The chance of a 0 keeps its digits where that of a 1 rounds to 1.
        miss = scene.private[action]
        return state, as_float(uniform(key, ()) > miss), {"regret": miss - scene.private.min()}


@register
class RankingBandit(UtilityBandit):
    """A slate of arms is shown, and its best are reported in a Plackett-Luce order. This is our extension.

    "regret" is the best slate's mean f less this one's, and "weak_regret" the best f less the slate's best.

    Args:
        slate: Arms that are shown in each round.
        ranked: How many places are revealed, from 1 (only the winner) to slate (the whole order).
        repeats: Whether a slate may hold an arm twice. The other arguments are those of `DuelingBandit`.
    """

    slate: int = size(3, at_least=2, at_most=MAX_SLATE)
    ranked: int = size(1)
    repeats: bool = flag(False)

    def spec(self, rounds: int) -> RankingSpec:
        return RankingSpec(**self._sizes(rounds), slate=self.slate, ranked=self.ranked, repeats=self.repeats)

    def respond(self, key: Array, state: Array, scene: Scene, action: Array) -> tuple[Array, Array, Metrics]:
        assert scene.means is not None
        return state, rank(key, scene.means[action], self.ranked), regrets(scene.means, action, self.repeats)
