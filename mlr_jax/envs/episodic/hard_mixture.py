"""The lower bound's MDP in "Nearly Minimax Optimal RL for Linear Mixture MDPs" (Zhou, Gu and Szepesvari)."""

import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import flag, real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float, einsum
from mlr_jax.core.registry import register
from mlr_jax.envs.episodic.base import EpisodicEnvironment, Tables


@register
class HardMixtureMDP(EpisodicEnvironment):
    """A chain of linear bandits: each step may jump to a goal, which pays 1 for every later step.

    An action is a vector a of dim - 1 signs, and the jump has chance 1 / horizon + m . a. Each seed draws
    the signs of m, whose entries are plus or minus `gap`. The chain's end and the goal are the last states.

    Args:
        dim: The mixture's dimension. There are 2^(dim - 1) actions.
        horizon: Steps in an episode.
        gap: The default is half the largest, 1 / (horizon (dim - 1)). The lower bound for K episodes takes
            1 / sqrt(32 horizon K), which cannot be learned in that time.
        shared: Whether all stages have one m. If not, the features have 1 + (dim - 1) x horizon entries.
        unit_return: Whether to divide the rewards by the horizon, so that no return is above 1.
    """

    dim: int = size(4, at_least=2, at_most=12)
    horizon: int = size(10, at_least=2)
    gap: float | None = real(None, above=0, leaf=False)
    shared: bool = flag(True)
    unit_return: bool = flag(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self._gap > self._largest_gap:
            raise InputError(
                f"HardMixtureMDP: gap must be at most 1 / (horizon (dim - 1)) = {self._largest_gap:g}, or a "
                f"probability would be negative; got {self.gap:g}"
            )
        needed = 16 * (self.horizon + 2) * 2 ** (self.dim - 1) * (1 + self._unknowns)
        refuse_above(MAX_STATE_BYTES, needed, "the features", "use a smaller dim or horizon")

    @property
    def _largest_gap(self) -> float:
        return 1 / (self.horizon * (self.dim - 1))

    @property
    def _gap(self) -> float:
        return self.gap or self._largest_gap / 2

    @property
    def _unknowns(self) -> int:
        return (self.dim - 1) * (1 if self.shared else self.horizon)

    @property
    def _units(self) -> tuple[float, float]:
        """The paper's factors on the constant feature and on the action's."""
        total = 1 + (self.dim - 1) * self._gap
        return math.sqrt(1 / total), math.sqrt(self._gap / total)

    def spec(self, rounds: int) -> MDPSpec:
        horizon, (constant, slope) = self.horizon, self._units
        signs = np.array(list(itertools.product((-1.0, 1.0), repeat=self.dim - 1)))
        blocks = np.ones((horizon, 1)) if self.shared else np.eye(horizon)
        pushes = slope * np.einsum("hb,aj->habj", blocks, signs).reshape(horizon, len(signs), -1)
        features = np.zeros((horizon + 2, len(signs), 2, 1 + self._unknowns))
        features[:horizon, :, :, 0] = constant * (1 - 1 / horizon), constant / horizon
        features[:horizon, :, :, 1:] = np.stack([-pushes, pushes], axis=2)
        features[horizon:, :, 0, 0] = constant

        successors = np.full(features.shape[:3], horizon + 1)
        successors[:-1, :, 0] = np.minimum(np.arange(1, horizon + 2), horizon)[:, None]
        most = 1 / horizon if self.unit_return else 1.0
        rewards = np.zeros(features.shape[:2])
        rewards[-1] = most
        return MDPSpec(
            horizon + 2,
            len(signs),
            horizon,
            rounds,
            max_reward=most,
            rewards=rewards,
            features=features,
            successors=successors,
            weight_norm=math.sqrt(constant**-2 + self._unknowns * (self._gap / slope) ** 2),
        )

    def draw(self, key: Array, spec: MDPSpec) -> Tables:
        constant, slope = self._units
        signs = jnp.where(jax.random.uniform(key, (self._unknowns,), jnp.float32) < 0.5, -1, 1)
        theta = jnp.append(as_float(1 / constant), as_float(signs) * (self._gap / slope))
        probs = jnp.maximum(einsum("sakd,d->sak", as_float(spec.features), theta), 0)
        return Tables(probs, spec.rewards, successors=spec.successors)
