"""Fitting a reward to logged comparisons."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.config import Config, as_count, choice, part, real, size
from mlr_jax.core.errors import InputError, StepError
from mlr_jax.core.limits import refuse_large_state
from mlr_jax.core.model import Model
from mlr_jax.core.registry import register
from mlr_jax.core.specs import LINKS, BanditSpec
from mlr_jax.core.status import Code
from mlr_jax.models.features import FeatureModel
from mlr_jax.models.kernel_space import KernelSpace
from mlr_jax.models.linear import Linear
from mlr_jax.models.neural import Neural
from mlr_jax.preferences.learner import Learner, Recipe
from mlr_jax.preferences.selection import learner_for
from mlr_jax.rlhf.inputs import read_groups, read_outcomes, read_pairs
from mlr_jax.rlhf.rewards import Rewards

_RIDGES = 4.0 ** np.arange(4, -11, -1)
_FOLDS = 4
# The held-out loss can be flat for many ridges before it falls, so only a rise this large ends the search.
_CLEAR_RISE = 0.01
# Fewer comparisons than this cannot tell ridges apart, and get a ridge of 1.
_LEAST_TO_VALIDATE = 50
# Validation stops at the first fold that brings it to this many comparisons.
_ENOUGH_HELD_OUT = 5000


@register
class RewardModel(Config):
    """The reward that minimises the comparisons' loss plus ridge |theta|^2 / 2, and its uncertainty.

    Args:
        model: The reward's class. The library's own classes see centred embeddings.
        ridge: The penalty. None chooses it by cross-validation.
        link: "logistic" (Bradley-Terry) or "thurstone".
        steps: For `Neural`, the optimiser's steps in a fit. They replace the model's own.
    """

    model: Model = part(Model, Linear(intercept=False))
    ridge: float | None = real(None, above=0)
    link: str = choice(*LINKS)
    steps: int = size(1000)

    def fit(
        self,
        first: Float[ArrayLike, "n dim"],
        second: Float[ArrayLike, "n dim"],
        outcomes: ArrayLike,
        *,
        groups: Any = None,
        seed: int = 0,
    ) -> Rewards:
        """Learn from pairs of embeddings.

        Args:
            first: One side of each comparison.
            second: The other side.
            outcomes: 1 if the first won, 0 if it lost, and 0.5 for a tie. One number serves all the pairs.
            groups: A label for each comparison, such as its prompt. Cross-validation holds out whole
                groups, so the ridge then suits groups that are new.
            seed: The root of the folds, and of a model's random features or weights.
        """
        pairs = read_pairs(first, second)
        count, key = pairs.shape[1], jax.random.key(as_count(seed, 0, name="seed"))
        outcomes = read_outcomes(outcomes, count)
        groups = np.arange(count) if groups is None else read_groups(groups, count)
        # A user's own functions and features mean something at the embeddings as they are.
        centred = isinstance(self.model, Linear | KernelSpace | Neural)
        centre = (centred * pairs.mean(axis=(0, 1), dtype=float)).astype(pairs.dtype)
        pairs -= centre
        spec = self._spec(pairs)
        refuse_large_state("the reward model", jax.eval_shape(self._learner(spec, 1.0).init, key))

        ridge = self.ridge or self._validate(key, spec, pairs, outcomes, groups, seed)
        # From a cold start, a tiny ridge would cost a convex fit its digits.
        path, state = _RIDGES[4::4] if isinstance(self.model, FeatureModel) else (), None
        for stage in [*(float(larger) for larger in path if larger > 16 * ridge), ridge]:
            learner = self._learner(spec, stage)
            state, code = _fit(learner, key, state, pairs, outcomes)
        if code != Code.OK:
            raise StepError(code.message)
        return Rewards(learner, state, ridge, centre)

    def _spec(self, pairs: np.ndarray) -> BanditSpec:
        _, count, dim = pairs.shape
        # Room in steps of a quarter of an octave lets a growing log reuse its compiled fit.
        step = 2 ** max(6, count.bit_length() - 3)
        # What two sides share, such as their prompt, cancels, and so must not set the scale.
        typical = math.sqrt(np.square(pairs[0] - pairs[1]).sum(dtype=float) / (2 * count))
        return BanditSpec(
            2, dim, math.ceil(count / step) * step, feedback="duel", feature_norm=typical or 1, link=self.link
        )

    def _learner(self, spec: BanditSpec, ridge: float) -> Learner:
        model, diagonal = self.model, False
        if getattr(model, "per_arm", False):
            raise InputError("RewardModel: embeddings have no arms, so per_arm must be False")
        if isinstance(model, Neural):
            model, diagonal = model.replace(steps=self.steps), model.widths == "diagonal"
        return learner_for(model, spec, Recipe(ridge, ridge, slope=True, diagonal=diagonal))

    def _validate(
        self, key: Array, spec: BanditSpec, pairs: Any, outcomes: Any, groups: np.ndarray, seed: int
    ) -> float:
        """The ridge of least held-out loss, searched for from above."""
        if len(groups) < _LEAST_TO_VALIDATE:
            return 1.0
        if groups.max() == 0:
            raise InputError("choosing the ridge needs at least 2 groups; leave groups out, or give a ridge")
        fold_of = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % _FOLDS
        held_out = [fold_of == fold for fold in np.unique(fold_of)]
        held_out = held_out[: 1 + np.searchsorted(np.cumsum(np.sum(held_out, axis=1)), _ENOUGH_HELD_OUT)]

        states, losses = [None] * len(held_out), {}
        for ridge in map(float, _RIDGES):
            learner, total = self._learner(spec, ridge), 0.0
            for fold, held in enumerate(held_out):
                # A warm start speeds a convex fit, but would give a network more training than the final one.
                start = None if isinstance(self.model, Neural) else states[fold]
                states[fold], code = _fit(learner, key, start, pairs[:, ~held], outcomes[~held])
                fitted = Rewards(learner, states[fold], ridge, np.zeros(spec.dim, pairs.dtype))
                loss = (
                    fitted.log_loss(pairs[0, held], pairs[1, held], outcomes[held])
                    if code == Code.OK
                    else math.inf
                )
                total += held.sum() * loss
            losses[ridge] = total / np.sum(held_out)
            if not losses[ridge] < min(losses.values()) + _CLEAR_RISE:
                break
        return min(losses, key=losses.__getitem__)


_fit_all = jax.jit(lambda learner, *arguments: learner.fit_all(*arguments))


def _fit(
    learner: Learner, key: Array, state: Any, pairs: np.ndarray, outcomes: np.ndarray
) -> tuple[Any, Code]:
    padding = (0, learner.spec.rounds - len(outcomes))
    data = np.pad(pairs, ((0, 0), padding, (0, 0))), np.pad(outcomes, padding), jnp.int32(len(outcomes))
    state, code = _fit_all(learner, key, state, *data)
    return state, Code(int(code))
