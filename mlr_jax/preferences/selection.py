"""Which learner and likelihood suit a model and a problem."""

from typing import Any

from mlr_jax.core.model import Model
from mlr_jax.kernels.likelihoods import Likelihood, PlackettLuce, WinOrLoss
from mlr_jax.models.features import FeatureModel
from mlr_jax.models.finite import Finite
from mlr_jax.models.neural import Neural
from mlr_jax.preferences.convex import ConvexLearner
from mlr_jax.preferences.finite import FiniteLearner
from mlr_jax.preferences.learner import Learner, Recipe
from mlr_jax.preferences.network import NetworkLearner
from mlr_jax.preferences.pointwise import PointwiseLearner

_LEARNERS: tuple[tuple[type, Any], ...] = (
    (Neural, NetworkLearner),
    (FeatureModel, ConvexLearner),
    (Finite, FiniteLearner),
    (Model, PointwiseLearner),
)


def learner_for(model: Model, spec: Any, recipe: Recipe) -> Learner:
    kind = next(learner for family, learner in _LEARNERS if isinstance(model, family))
    return kind(model, spec, recipe, _likelihood(spec))


def _likelihood(spec: Any) -> Likelihood:
    if spec.kind == "ranking":
        return PlackettLuce(spec.slate, spec.ranked)
    return WinOrLoss(2 if spec.kind == "duel" else 1, spec.link)
