"""Which class of kernels an agent's `model` stands for."""

from typing import Any

from mlr_jax.core.config import checked
from mlr_jax.core.errors import InputError
from mlr_jax.core.expressions import to_expression
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.models.finite import Finite
from mlr_jax.models.linear import Linear
from mlr_jax.models.oracle import Oracle
from mlr_jax.transitions.general import OnValues
from mlr_jax.transitions.linear import Mixture, Tabular
from mlr_jax.transitions.protocol import TransitionModel


def model_field() -> Any:
    def accept(value: Any) -> Any:
        if not isinstance(value, TransitionModel | Finite | Oracle) and not (
            type(value) is Linear and value == Linear()
        ):
            raise InputError(
                "must be a class of kernels: Linear() with no arguments, Tabular, Softmax, Finite or Oracle; "
                f"got {to_expression(value)[:60]}"
            )
        return value

    return checked(Linear(), accept, leaf=True)


def kernels_of(model: Any, spec: MDPSpec) -> TransitionModel:
    if isinstance(model, Linear):
        return Tabular() if spec.features is None else Mixture()
    return model if isinstance(model, TransitionModel) else OnValues(model)
