"""Status codes: how compiled code reports a step that it refused."""

import enum
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Int32

from mlr_jax.core.errors import InputError, StepError
from mlr_jax.core.numerics import is_traced


class Code(enum.IntEnum):
    """Why a step was refused. The numbers are stored in result files, so they never change."""

    OK = 0
    NONFINITE_FEATURES = 1
    NONFINITE_FEEDBACK = 2
    FEEDBACK_OUT_OF_RANGE = 3
    NO_ARM_AVAILABLE = 4
    INVALID_ACTION = 5
    FIT_FAILED = 6
    BUFFER_FULL = 7
    NONFINITE_REGRET = 8
    INVALID_POLICY = 9
    INVALID_EPISODE = 10
    IMPOSSIBLE_TRANSITION = 11
    INCONSISTENT_ENDING = 12
    REWARD_OUT_OF_RANGE = 13
    RETURN_OUT_OF_RANGE = 14
    INVALID_VARIANCE = 15
    IMPOSSIBLE_REWARD = 16

    @property
    def message(self) -> str:
        return _MESSAGES[self]


_MESSAGES = {
    Code.OK: "no step was refused",
    Code.NONFINITE_FEATURES: "an available arm has NaN, infinite or overflowing features; clean or mask it",
    Code.NONFINITE_FEEDBACK: "the reward or feedback is NaN or infinite (non-finite)",
    Code.FEEDBACK_OUT_OF_RANGE: "the reward or feedback is outside the spec's range; "
    "for a reward, widen reward_range (a FunctionBandit's mean_range); a duel gives 0 to 1, binary feedback "
    "0 or 1, and a ranking different positions in the action",
    Code.NO_ARM_AVAILABLE: "no arm is available; the mask needs at least one True",
    Code.INVALID_ACTION: "the action is not an available arm, counted from 0; select gives -1 if the "
    "features or the model's scores are NaN",
    Code.FIT_FAILED: "the model's fit lost all precision or diverged; rescale the features or set the "
    "spec's feature_norm, raise the ridge, lower the learning rate, or use x64",
    Code.BUFFER_FULL: "the model's buffer is full; give the spec more rounds",
    Code.NONFINITE_REGRET: "the environment's regret is NaN or infinite by this round",
    Code.INVALID_POLICY: "the policy's rows are not probabilities that sum to 1, or its values are NaN",
    Code.INVALID_EPISODE: "the episode has a state or an action that is outside the spec or its box, or a "
    "step that is active after one that is not",
    Code.IMPOSSIBLE_TRANSITION: "the episode has a transition that the spec's features, or all the model's "
    "kernels, rule out",
    Code.INCONSISTENT_ENDING: "an episode ended early in a state where episodes also go on; if it was cut "
    "short, mark it as truncated, and otherwise give terminal states numbers of their own; "
    "in a Box, play on in an absorbing region",
    Code.REWARD_OUT_OF_RANGE: "a reward is not from 0 to the spec's max_reward; if you shift the "
    "rewards, pay the shift for the steps after an early end too",
    Code.RETURN_OUT_OF_RANGE: "the episode's rewards sum to more than the spec's max_return",
    Code.INVALID_VARIANCE: "the variance given for the played arm is negative, NaN or infinite",
    Code.IMPOSSIBLE_REWARD: "no candidate gives the rewards so far any chance, or a log-likelihood is NaN "
    "or infinite; the class must hold the true distribution",
}


class Status(struct.PyTreeNode):
    """The number of updates so far, and the first that was refused."""

    # One array, because every leaf of a state adds to the cost of a call from Python.
    record: Int32[Array, "3"]

    @classmethod
    def fresh(cls) -> "Status":
        return cls(jnp.array([0, Code.OK, -1], jnp.int32))

    @property
    def updates(self) -> Array:
        return self.record[..., 0]

    @property
    def code(self) -> Array:
        return self.record[..., 1]

    @property
    def round(self) -> Array:
        """The round, counted from 0, of the first refused update; -1 if there was none."""
        return self.record[..., 2]

    def after(self, code: Array) -> "Status":
        """The status after one more update, which ended with `code`."""
        first = (self.code == Code.OK.value) & (code != Code.OK.value)
        failure = jnp.where(first, code, self.code), jnp.where(first, self.updates, self.round)
        return Status(jnp.stack([self.updates + 1, *failure]))


def first_fault(*faults: tuple[Any, Code]) -> Array:
    """The code of the first (condition, code) pair whose condition is true, or OK."""
    result = jnp.int32(Code.OK)
    for condition, code in reversed(faults):
        result = jnp.where(condition, jnp.int32(code), result)
    return result


def earliest(first: Array, second: Array) -> Array:
    """The first code unless it is OK, and then the second."""
    return jnp.where(first == Code.OK.value, second, first)


def check(state: Any) -> None:
    """Raise StepError, naming the cause and round, if the agent refused any step.

    Call it on the host. It takes one state or a stack of them.
    """
    if not isinstance(getattr(state, "status", None), Status):
        raise InputError(f"check needs an agent's state, got {type(state).__name__}")
    if is_traced(state.status):
        raise InputError("check runs on the host; inside jit, read state.status.code")
    status = jax.device_get(state.status)
    failed = np.argwhere(status.code != Code.OK)
    if len(failed) == 0:
        return
    index = tuple(failed[0].tolist())
    code = Code(int(status.code[index]))
    where = f"{len(failed)} of {status.code.size} states failed; in state {list(index)}, " if index else ""
    raise StepError(f"{where}round {status.round[index]} was refused ({code.name}): {code.message}")
