"""The effective dimensions (4) and (8) of the neural dueling bandits paper."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from mlr_jax.preferences.dual import Dual
from mlr_jax.preferences.refitting import RefittingLearner

_ROUNDS_AT_ONCE = 256


def log_determinant(learner: RefittingLearner, key: Array, contexts: np.ndarray) -> float:
    """log det(I + H / prior), where H sums g g' over all arms, or in duels z z' over all pairs of them.

    The learner's spec must have a round for each arm of `contexts`, which has shape [rounds, arms, dim].
    """
    basis, (rounds, arms, dim) = learner.draw_basis(key), contexts.shape
    form: Any = learner.form(basis)
    # The sum of z z' over a round's pairs is `arms` times that of the centred g g'.
    mixing = np.eye(arms) if learner.likelihood.arms == 1 else np.sqrt(arms) * (np.eye(arms) - 1 / arms)

    def mix(rows: Array | np.ndarray) -> np.ndarray:
        return (mixing @ np.asarray(rows, float).reshape(-1, arms, rows.shape[1])).reshape(rows.shape)

    if isinstance(form, Dual):
        tangents = learner.first_tangents(basis, contexts.reshape(-1, dim))
        matrix = mix(mix(form.gram(tangents, tangents)).T)
    else:
        features = jax.vmap(getattr(form, "primal", form).features)
        blocks = np.split(contexts, range(_ROUNDS_AT_ONCE, rounds, _ROUNDS_AT_ONCE))
        mixed = (mix(features(learner.first_tangents(basis, block.reshape(-1, dim)))) for block in blocks)
        matrix = np.asarray(sum(rows.T @ rows for rows in mixed))
    return float(np.log1p(np.linalg.eigvalsh(matrix).clip(0) / learner.recipe.prior).sum())
