"""Problems in the unit cube, where the next state is a truncated Gaussian round a target."""

import abc
import math
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mlr_jax.core.episodes import Policy
from mlr_jax.core.errors import InputError
from mlr_jax.core.grids import Box
from mlr_jax.core.limits import MAX_STATE_BYTES, refuse_above
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.numerics import as_float
from mlr_jax.envs.episodic.adversaries import Adversary, Switching
from mlr_jax.envs.episodic.hindsight import AdversarialEnvironment, World
from mlr_jax.kernels.bellman import Transitions
from mlr_jax.kernels.draws import cumulative, pick, uniform


def bump(offsets: Float[Array, "dim"], width: float = 0.02) -> Array:
    return jnp.exp(-(offsets**2).sum() / width)


class ContinuousEnvironment(AdversarialEnvironment):
    """Trajectories are truly continuous. Values come from the trapezoid rule on the box's nodes.

    A subclass has the fields `horizon`, `spread`, `nodes` and `adversary`.
    """

    if TYPE_CHECKING:
        horizon, spread, nodes, adversary = 0, 0.0, None, None

    @abc.abstractmethod
    def first_state(self) -> Float[np.ndarray, "dim"]: ...

    @abc.abstractmethod
    def targets(self, instance: Any, state: Float[Array, "dim"]) -> Float[Array, "actions dim"]:
        """Where each action aims."""

    @abc.abstractmethod
    def goals(self, state: Float[Array, "dim"]) -> Float[Array, "goals"]:
        """Each goal's reward in a state."""

    def opponent(self) -> Adversary:
        return self.adversary or Switching(0)

    def draw(self, key: Array) -> Any:
        """What a seed draws, which `targets` is given."""
        return None

    def spec(self, rounds: int) -> MDPSpec:
        first = self.first_state()
        box = Box(0 * first, 1, self.nodes)
        if (box.nodes - 1) * self.spread < 1:
            raise InputError(
                f"{type(self).__name__}: nodes must be at least 1 + 1/spread = {1 + 1 / self.spread:.4g}, "
                f"or the quadrature misses the noise; got {box.nodes}"
            )
        actions = len(jax.eval_shape(lambda: self.targets(self.draw(jax.random.key(0)), as_float(first))))
        refuse_above(
            MAX_STATE_BYTES, 4 * actions * box.grid.size**2, "the kernel on the nodes", "use fewer nodes"
        )
        return MDPSpec(box, actions, self.horizon, rounds)

    def world(self, key: Array, spec: MDPSpec) -> World:
        instance, nodes = self.draw(key), as_float(spec.grid.points)
        # The first state need not be a node, so it is one more point, which no step reaches.
        points = jnp.concatenate([nodes, as_float(self.first_state())[None]])
        targets = jnp.clip(jax.vmap(self.targets, (None, 0), 1)(instance, points), 0, 1)
        distances = ((points[:, None, None] - targets[None]) ** 2).sum(axis=-1)
        masses = as_float(np.append(spec.grid.weights, 0))[:, None, None] * jnp.exp(
            -distances / (2 * self.spread**2)
        )
        goals = jax.vmap(self.goals, out_axes=1)(points)[:, None].repeat(spec.actions, axis=1)
        start = as_float(np.eye(1, len(points), len(nodes))[0])
        return World(Transitions(masses / masses.sum(axis=0)[None]), goals, start, instance)

    def at_points(self, policy: Policy) -> Array:
        first = jax.vmap(policy.probs, (0, None))(jnp.arange(self.horizon), as_float(self.first_state()))
        return jnp.concatenate([policy.table.mT, first[..., None]], axis=-1)

    def roll_out(self, key: Array, world: World, policy: Policy) -> tuple[Array, Array, Array]:
        first = as_float(self.first_state())

        def one_step(state: Array, stage: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
            number, draws = stage
            action = pick(cumulative(policy.probs(number, state)), draws[0])
            target = jnp.clip(self.targets(world.private, state)[action], 0, 1)
            unit = math.sqrt(2) * self.spread
            below, above = jax.lax.erf(-target / unit), jax.lax.erf((1 - target) / unit)
            reached = jnp.clip(target + unit * jax.lax.erf_inv(below + draws[1:] * (above - below)), 0, 1)
            return reached, (reached, action)

        stages = jnp.arange(self.horizon, dtype=jnp.int32), uniform(key, (self.horizon, 1 + first.size))
        reached, actions = jax.lax.scan(one_step, first, stages)[1]
        states = jnp.concatenate([first[None], reached])
        return states, actions, jax.vmap(self.goals, out_axes=1)(states[:-1])
