"""`Finite` and `Oracle` as classes of kernels. Their input is the vector (s, a, V)."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from mlr_jax.core.arrays import require_distributions
from mlr_jax.core.config import part
from mlr_jax.core.errors import InputError
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.core.model import Complexity, Estimate, Model
from mlr_jax.core.numerics import as_float, einsum, is_traced
from mlr_jax.core.observations import Arms, Point
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import earliest, first_fault
from mlr_jax.kernels.adalevel import level_index
from mlr_jax.models.finite import Finite, inner_product
from mlr_jax.models.oracle import Oracle
from mlr_jax.transitions.protocol import Place, Placed, Predictor, Steps, TransitionModel, place_active

_MOST_SAMPLES_A_STEP = 2


def expected_value(kernel: Array, x: Array) -> Array:
    state, action = x[:2].astype(jnp.int32)
    return einsum("s,s->", kernel[state, action], x[2:])


def require_kernels(model: Finite, spec: MDPSpec) -> None:
    shape = spec.states, spec.actions, spec.states
    if model.function is not inner_product or model.parameters.shape[1:] != shape:
        raise InputError(
            f"in an MDP, Finite takes only an array of kernels, of shape [kernels, states, actions, states] "
            f"= (n, {', '.join(map(str, shape))}); got {model.parameters.shape}"
        )
    if not is_traced(model):
        require_distributions("Finite's kernels", np.asarray(model.parameters))


class OnValues(TransitionModel):
    """A bandit's model, fitted to one sample at a time."""

    model: Model = part(Model)

    def validate(self, spec: MDPSpec) -> None:
        if isinstance(self.model, Finite):
            require_kernels(self.model, spec)
        if isinstance(self.model, Oracle) and (needed := self._spec(spec).rounds) > self.model.capacity:
            raise InputError(
                f"Oracle keeps its samples, and needs room for 2 x horizon x episodes = {needed:,}, but its "
                f"capacity is {self.model.capacity:,}; raise that, or use Softmax, which keeps none"
            )

    def init(self, key: Array, spec: MDPSpec, ridges: Array) -> Any:
        return self._model.init(key, self._spec(spec), ridges)

    def predictor(self, state: Any, spec: MDPSpec) -> Predictor:
        actions, states = jnp.indices((spec.actions, spec.states), jnp.int32).reshape(2, -1)

        def predict(values: Array) -> Estimate:
            inputs = jax.vmap(_input, (0, 0, None))(states, actions, values)
            estimate = self._model.predict(state, Arms(inputs), spec.pairs)
            return jax.tree.map(lambda part: part.T.reshape(-1, spec.actions, spec.states), estimate)

        return predict

    def predict_at(self, state: Any, spec: MDPSpec, steps: Steps) -> Estimate:
        return jax.lax.map(lambda inputs: self._predict_step(state, inputs), _inputs(steps))

    def learn(
        self, state: Any, spec: MDPSpec, steps: Steps, place: Place, hints: Any, clock: Array
    ) -> tuple[Any, Placed, Array]:
        def one_step(carry: tuple[Any, Array], step: Any) -> tuple[tuple[Any, Array], Placed]:
            (state, code), (inputs, targets, active, hints) = carry, step
            before = self._predict_step(state, inputs)
            levels, weights = place_active(place, before.width, hints, active)
            for x, y, weight, level in zip(inputs, targets, weights, level_index(levels), strict=True):
                state, own_code = self._model.update(state, Point(x, jnp.int32(0)), y, weight, level, clock)
                code = earliest(code, own_code)
            return (state, code), Placed(levels, weights, before)

        rows = _inputs(steps), steps.targets, steps.active, hints
        (state, code), placed = jax.lax.scan(one_step, (state, first_fault()), rows)
        return state, placed, code

    def complexity(self, spec: MDPSpec) -> Complexity:
        return self.model.complexity(self._spec(spec))

    @property
    def _model(self) -> Model:
        return self.model.replace(function=expected_value) if isinstance(self.model, Finite) else self.model

    def _spec(self, spec: MDPSpec) -> BanditSpec:
        samples = _MOST_SAMPLES_A_STEP * spec.rounds * spec.horizon
        return BanditSpec(spec.pairs, 2 + spec.states, samples)

    def _predict_step(self, state: Any, inputs: Array) -> Estimate:
        return jax.vmap(lambda x: self._model.predict_at(state, Point(x, jnp.int32(0))))(inputs)


def _input(state: Array, action: Array, values: Array) -> Array:
    return jnp.concatenate([as_float(jnp.stack([state, action])), values])


def _inputs(steps: Steps) -> Array:
    return jax.vmap(jax.vmap(_input, (None, None, 0)))(steps.states, steps.actions, steps.functions)
