"""Which class of kernels an agent's `model` stands for."""

from typing import Any

from mlr_jax.core.config import checked
from mlr_jax.core.errors import InputError
from mlr_jax.core.expressions import to_expression
from mlr_jax.core.mdp_spec import MDPSpec
from mlr_jax.models.finite import Finite
from mlr_jax.models.kernel import Kernel
from mlr_jax.models.linear import Linear
from mlr_jax.models.neural import Neural
from mlr_jax.models.ntk import NTK
from mlr_jax.models.oracle import Oracle
from mlr_jax.transitions.general import OnValues
from mlr_jax.transitions.knots import TangentStages
from mlr_jax.transitions.linear import Mixture, Tabular
from mlr_jax.transitions.product import ProductStages
from mlr_jax.transitions.protocol import TransitionModel
from mlr_jax.transitions.stages import FiniteStages, StageModel
from mlr_jax.transitions.trained import TrainedStages


def _is_finite_class(model: Any) -> bool:
    return isinstance(model, TransitionModel | Finite | Oracle) or (
        type(model) is Linear and model == Linear()
    )


def _refusal(model: Any, others: str = "") -> InputError:
    return InputError(
        f"must be a class of kernels: Linear() with no arguments, {others}Tabular, Softmax, Finite or "
        f"Oracle; got {to_expression(model)[:60]}"
    )


def model_field() -> Any:
    def accept(value: Any) -> Any:
        if not _is_finite_class(value):
            raise _refusal(value)
        return value

    return checked(Linear(), accept, leaf=True)


def stage_model_field() -> Any:
    def accept(value: Any) -> Any:
        if not _is_finite_class(value) and not isinstance(value, Kernel | NTK | Neural):
            raise _refusal(value, "Kernel, NTK, Neural, ")
        if getattr(value, "exact", False):
            raise InputError("must have a fixed size, so exact=True does not suit; raise features instead")
        if isinstance(value, Neural) and (value.loss, value.widths) != ("squared", "full"):
            raise InputError("must have the squared loss and full widths")
        return value

    return checked(None, accept, leaf=True)


def kernels_of(model: Any, spec: MDPSpec) -> TransitionModel:
    if isinstance(model, Linear):
        return Tabular() if spec.features is None else Mixture()
    return model if isinstance(model, TransitionModel) else OnValues(model)


def stages_of(model: Any, spec: MDPSpec, count: int) -> StageModel:
    if model is None:
        model = Linear() if spec.box is None else Kernel()
    if isinstance(model, NTK | Neural):
        return (TangentStages if isinstance(model, NTK) else TrainedStages)(model, spec, count)
    if isinstance(model, Kernel) or (isinstance(model, Linear) and spec.box is not None):
        return ProductStages(model, spec, count)
    if spec.box is not None:
        raise InputError(f"{type(model).__name__} needs finitely many states; use Kernel, NTK or Neural")
    return FiniteStages(kernels_of(model, spec), spec, count)
