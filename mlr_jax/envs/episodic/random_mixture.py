"""Random linear mixtures, from deterministic to fully random."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.config import real, size
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float
from mlr_jax.core.registry import register
from mlr_jax.envs.episodic.base import EpisodicEnvironment, Tables
from mlr_jax.kernels.draws import uniform


@register
class RandomMixtureMDP(EpisodicEnvironment):
    """An average of `dim` random deterministic kernels, with weights that each seed draws.

    The weights are (1 - randomness) e + randomness w, for a random corner e of the simplex and a uniform
    point w of it. A reward is the cube of a uniform draw.

    Args:
        states: Number of states.
        actions: Number of actions.
        dim: Number of kernels. The agent knows them.
        horizon: Steps in an episode.
        randomness: At 0 the transitions are deterministic.
        instance: The seed of the kernels and the rewards, which all of a sweep's seeds share.
    """

    states: int = size(12)
    actions: int = size(3)
    dim: int = size(4)
    horizon: int = size(10)
    randomness: float = real(1.0, at_least=0, at_most=1)
    instance: int = size(0, at_least=0)

    def spec(self, rounds: int) -> MDPSpec:
        shape = self.states, self.actions, self.dim
        needed = 4 * self.states * self.actions * self.dim**2
        refuse_above(MAX_STATE_BYTES, needed, "the features", "use fewer states, actions or kernels")
        generator = np.random.RandomState(self.instance)  # NumPy never changes this generator's stream
        return MDPSpec(
            self.states,
            self.actions,
            self.horizon,
            rounds,
            rewards=generator.uniform(size=shape[:2]) ** 3,
            successors=generator.randint(self.states, size=shape),
            features=np.broadcast_to(np.eye(self.dim, dtype=np.float32), (*shape, self.dim)),
        )

    def draw(self, key: Array, spec: MDPSpec) -> Tables:
        corner, point = -jnp.log(uniform(key, (2, self.dim)))
        corner = jax.nn.one_hot(corner.argmax(), self.dim, dtype=corner.dtype)
        weights = (1 - as_float(self.randomness)) * corner + self.randomness * point / point.sum()
        return Tables(
            jnp.broadcast_to(weights, spec.successors.shape), spec.rewards, successors=spec.successors
        )
