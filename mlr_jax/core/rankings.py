"""Problems in which several arms are shown at once, and the best of them are reported in order."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from mlr_jax.core.config import choice, flag, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.specs import BanditSpec, expect_integers

MAX_SLATE = 64


class RankingSpec(BanditSpec):
    """The action is `slate` arms. The feedback is the places in it of the `ranked` best, best first.

    Args:
        slate: Arms that are shown in each round.
        ranked: How many places are revealed, from 1 (only the winner) to slate (the whole order).
        repeats: Whether a slate may hold an arm twice. If too few arms are available it always may.
    """

    feedback: str = choice("ranking")
    link: str = choice("logistic")
    slate: int = size(3, at_least=2, at_most=MAX_SLATE)
    ranked: int = size(1)
    repeats: bool = flag(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ranked > self.slate:
            raise InputError(f"ranked must be at most slate, got {self.ranked} and {self.slate}")
        if self.slate > self.arms and not self.repeats:
            raise InputError(f"a slate of {self.slate} needs as many arms, or repeats=True; got {self.arms}")

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (self.slate,)

    def _read_feedback(self, feedback: Any) -> tuple[Array, Array]:
        places = expect_integers("the ranking", jnp.atleast_1d(jnp.asarray(feedback)), (self.ranked,))
        listed = (places[:, None] == jnp.arange(self.slate, dtype=jnp.int32)[None, :]).any(axis=0)
        return places, listed.sum() == self.ranked
