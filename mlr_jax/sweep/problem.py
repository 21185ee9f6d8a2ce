"""An environment as a sweep poses it: when its feedback arrives, and what was logged beforehand."""

from typing import Any

import jax
import numpy as np
from flax import struct

from mlr_jax.core.agent import Agent
from mlr_jax.core.environment import Environment
from mlr_jax.core.errors import InputError
from mlr_jax.core.specs import Spec
from mlr_jax.core.status import Code


class Log(struct.PyTreeNode):
    """Logged rounds: the arguments of `update`, each stacked along a first axis of rounds.

    Attributes:
        observations: `Arms`, a `Context`, or None in an MDP.
        actions: The arms, pairs, slates or policies that were played.
        feedback: The rewards, outcomes or episodes.
    """

    observations: Any
    actions: Any
    feedback: Any


class Schedule(struct.PyTreeNode):
    """A round's feedback waits `delay` rounds, and then for the end of a batch.

    Before round 0 the agent learns `logged` rounds: those of `log`, or else rounds that `logger` plays.
    """

    batch: int = struct.field(default=1, pytree_node=False)
    delay: int = struct.field(default=0, pytree_node=False)
    logged: int = struct.field(default=0, pytree_node=False)
    log: Log | None = None
    logger: Agent | None = None

    @property
    def is_prompt(self) -> bool:
        return self.batch == 1 and self.delay == 0

    @property
    def env_offset(self) -> int:
        """The environment's rounds that are over before round 0."""
        return self.logged if self.log is None else 0


class Problem(struct.PyTreeNode):
    """The two specs differ only in that the agent's horizon counts a user's log."""

    env: Environment
    schedule: Schedule
    env_spec: Spec
    agent_spec: Spec

    @classmethod
    def pose(cls, env: Environment, rounds: int, schedule: Schedule) -> "Problem":
        try:
            spec = env.spec(rounds + schedule.env_offset)
        except InputError as error:
            counted = (
                f" (the warm start's {schedule.env_offset} rounds count too)" if schedule.env_offset else ""
            )
            raise InputError(f"{error}{counted}") from None
        if schedule.env_offset and jax.eval_shape(
            lambda key: env.totals(env.init(key, spec)), jax.random.key(0)
        ):
            raise InputError(
                f"{type(env).__name__} measures in hindsight, which would count the rounds of a warm start; "
                "pass them as an mlr.Log"
            )
        if schedule.log is None:
            return cls(env, schedule, spec, spec)
        _screen(spec, schedule.log)
        return cls(env, schedule, spec, spec.replace(rounds=rounds + schedule.logged))


def as_arrays(log: Log) -> tuple[Log, int]:
    """The log with arrays for its lists and columns, and its number of rounds."""
    try:
        log = jax.tree.map(np.asarray, log, is_leaf=lambda node: isinstance(node, list | tuple))
    except ValueError:
        raise InputError("the log's rounds differ in shape; pad them, and mask the padding") from None
    leaves = jax.tree.leaves(log)
    if any(leaf.dtype.kind not in "biuf" for leaf in leaves):
        raise InputError("a log holds arrays of numbers, with observations as in mlr.Arms(all_features)")
    lengths = {len(leaf) for leaf in leaves if leaf.ndim > 0}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(f"the log's arrays must all have one number of rounds, got {sorted(lengths)}")
    (rounds,) = lengths
    return jax.tree.map(lambda leaf: leaf if leaf.ndim > 0 else np.full(rounds, leaf), log), rounds


def _screen(spec: Spec, log: Log) -> None:
    """A bad logged round would fail every seed, so it is refused before the sweep."""

    def code_of(entry: Log) -> Any:
        return spec.screen(spec.prepare(entry.observations), entry.actions, entry.feedback)[1]

    try:
        codes = np.asarray(jax.lax.map(code_of, log))
    except InputError as error:
        raise InputError(f"in each round of the log, {error}") from None
    if codes.any():
        first = int(np.argmax(codes != Code.OK))
        raise InputError(f"round {first} of the log is refused: {Code(codes[first]).message}")
