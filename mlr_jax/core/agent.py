"""The protocol of an agent, and the jitted, guarded step functions that all agents share."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array

from mlr_jax.core.config import Config
from mlr_jax.core.environment import Scene
from mlr_jax.core.errors import InputError
from mlr_jax.core.limits import refuse_large_state
from mlr_jax.core.numerics import as_float, is_traced
from mlr_jax.core.observations import Context, Decision
from mlr_jax.core.specs import BanditSpec, Spec, expect_integers
from mlr_jax.core.status import Status, earliest

Info = dict[str, Array]


class AgentState(struct.PyTreeNode):
    """The problem, what the agent has learned about it, and whether any step was refused."""

    spec: Any
    learned: Any
    status: Status


class Agent(Config, abc.ABC):
    """An exploration rule.

    Users call `init`, `select` and `update`. A new agent implements `start`, `decide` and `learn`,
    each for one seed and one round, on inputs that are already checked.
    """

    accepts: ClassVar[tuple[str, ...]] = ("reward", "binary")
    told_variances: ClassVar[bool] = False  # whether a sweep puts the true variances in its observations
    scores_are_bounds: ClassVar[bool] = False  # whether its scores are meant to be above the true means

    def init(self, key: Array, spec: Spec) -> AgentState:
        """The state before the first round."""
        self.validate(spec)
        refuse_large_state(type(self).__name__, jax.eval_shape(_init, self, key, spec))
        return _init(self, key, spec)

    def select(self, key: Array, state: AgentState, observation: Any = None) -> Decision:
        """Choose an action. This never changes the state."""
        if type(observation) is Context:
            state = self._for_contexts(key, state)
        return _select(self, key, state, observation)

    def update(
        self, key: Array, state: AgentState, observation: Any, action: Any, feedback: Any, step: Any = None
    ) -> tuple[AgentState, Info]:
        """Learn from one round, which need not be one that `select` chose.

        A bad round leaves what was learned untouched and is recorded in `state.status`; see `check`.
        `step` is the round as an unbatched clock, which keeps refits periodic under `vmap`.
        """
        if type(observation) is Context:
            state = self._for_contexts(key, state)
        learned, status, info = _update(self, key, state, observation, action, feedback, step)
        return AgentState(state.spec, learned, status), info

    def validate(self, spec: Spec) -> None:
        """Raise if the agent cannot play this problem."""
        if not isinstance(spec, Spec):
            raise InputError(f"init needs a spec such as mlr.BanditSpec, got {type(spec).__name__}")
        if spec.kind not in self.accepts:
            wanted = " or ".join(map(repr, self.accepts))
            raise InputError(
                f"{type(self).__name__} needs {wanted} feedback, but the problem gives {spec.kind!r}"
            )

    @abc.abstractmethod
    def start(self, key: Array, spec: Any) -> Any:
        """What the agent knows before the first round: a pytree of arrays, kept as `state.learned`."""

    @abc.abstractmethod
    def decide(self, key: Array, state: AgentState, observation: Any) -> Decision:
        """The rule itself."""

    @abc.abstractmethod
    def learn(self, key: Array, state: AgentState, sample: Any, step: Array) -> tuple[Any, Info, Array]:
        """The new `learned`, the round's info and a status code. A sample of weight 0 must change nothing."""

    def audit(self, decision: Decision, info: Info, scene: Scene) -> Info:
        """Diagnostics that compare the agent's bounds with the truth. They never affect its play."""
        return scene.audit_upper_bounds(decision.scores) if self.scores_are_bounds else {}

    def _for_contexts(self, key: Array, state: AgentState) -> AgentState:
        """An unused state turns to per-arm parameters at its first Context, if the spec did not say so."""
        spec = getattr(state, "spec", None)
        if not isinstance(spec, BanditSpec) or spec.context or is_traced(state):
            return state
        if jnp.ndim(state.status.updates) > 0 or state.status.updates > 0:
            return state
        return self.init(key, spec.replace(context=True))


@jax.jit
def _init(agent: Agent, key: Array, spec: Spec) -> AgentState:
    # One strongly typed array for each field: cheap to pass, and the same after every update.
    spec = jax.tree.map(_typed, spec, is_leaf=lambda node: isinstance(node, tuple))
    return AgentState(spec, agent.start(key, spec), Status.fresh())


def _typed(field: Any) -> Array:
    is_index = isinstance(field, jax.Array) and field.ndim > 0 and jnp.issubdtype(field.dtype, jnp.integer)
    return field.astype(jnp.int32) if is_index else as_float(field)


@jax.jit
def _select(agent: Agent, key: Array, state: AgentState, observation: Any) -> Decision:
    _check_call(agent, key, state)
    return agent.decide(key, state, state.spec.prepare(observation))


@jax.jit
def _update(
    agent: Agent, key: Array, state: AgentState, observation: Any, action: Any, feedback: Any, step: Any
) -> tuple[Any, Status, Info]:
    _check_call(agent, key, state)
    step = state.status.updates if step is None else expect_integers("step", step, ())
    sample, input_code = state.spec.screen(state.spec.prepare(observation), action, feedback)
    learned, info, fit_code = agent.learn(key, state, sample, step)
    return learned, state.status.after(earliest(input_code, fit_code)), info


def _check_call(agent: Agent, key: Array, state: Any) -> None:
    """Checks of types and shapes. They run while tracing, so a compiled call does not pay for them."""
    if not isinstance(state, AgentState):
        raise InputError(
            f"the second argument must be the agent's state, got {type(state).__name__}; "
            "note that update returns (state, info)"
        )
    if stack := state.status.code.shape:
        raise InputError(f"got a stacked state with leading shape {stack}; map over it with jax.vmap")
    typed = isinstance(key, jax.Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    if not isinstance(key, jax.Array) or key.ndim != (0 if typed else 1):
        raise InputError("the first argument must be one random key, such as jax.random.key(0)")
    expected = _init.eval_shape(agent, key, state.spec).learned
    if jax.tree.map(jnp.shape, expected) != jax.tree.map(jnp.shape, state.learned):
        raise InputError(f"this state was not made by {type(agent).__name__} with the same sizes and model")
