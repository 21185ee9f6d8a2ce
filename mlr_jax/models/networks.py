"""The default network, and how any flax network is set up for a problem."""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.errors import FlaxError
from jaxtyping import Array, Float

from mlr_jax.core.config import as_count, checked
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels import ntk

_ACTIVATIONS = {
    "relu": nn.relu,
    "gelu": nn.gelu,
    "tanh": nn.tanh,
    "sin": jnp.sin,
    "softabs": lambda x: jnp.sqrt(1 + x * x),
}


@register
class MLP(nn.Module):
    """A dense network with one output, initialised symmetrically so that the output starts at 0.

    The last hidden layer has two equal halves, whose output weights are opposite.

    Args:
        widths: The hidden layers' widths. The last must be even.
        activation: "gelu", "relu", "tanh", "sin" or "softabs", which is sqrt(1 + x^2).
    """

    widths: tuple[int, ...] = (64,)
    activation: str = "gelu"

    def __post_init__(self) -> None:
        if not isinstance(self.widths, tuple | list):
            raise InputError(
                f"MLP: widths must be a tuple in round brackets, such as (64,), got {self.widths!r}"
            )
        widths = self.widths
        object.__setattr__(self, "widths", tuple(as_count(width, 1, name="MLP: a width") for width in widths))
        if not widths or widths[-1] % 2:
            raise InputError(f"MLP: the last hidden layer's width must be even, got {widths}")
        if self.activation not in _ACTIVATIONS:
            raise InputError(f"MLP: activation must be one of {', '.join(map(repr, _ACTIVATIONS))}")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for depth, width in enumerate(self.widths, 1):
            start = _twin_columns if depth == len(self.widths) else _gaussian
            x = _ACTIVATIONS[self.activation](nn.Dense(width, kernel_init=start)(x))
        return nn.Dense(1, kernel_init=_opposite_rows)(x)


@register
class SineNetwork(nn.Module):
    """The network of the OPO paper's appendix G: sum(b sin(w . x + c)) / sqrt(width), on unit vectors x.

    The two halves of the layer start equal, with b = 1 and b = -1, and b is never trained. An input is
    given one more coordinate, so that its length survives the move to the unit sphere.

    Args:
        width: The number of sines. It must be even.
        frequency: The standard deviation of an entry of w at the start.
    """

    width: int = 64
    frequency: float = 1.0

    def __post_init__(self) -> None:
        if as_count(self.width, 2, name="SineNetwork: width") % 2:
            raise InputError(f"SineNetwork: width must be even, got {self.width}")
        super().__post_init__()

    @nn.compact
    def __call__(self, x: Array) -> Array:
        def weights(key: Array, shape: Any, dtype: Any = jnp.float32) -> Array:
            return self.frequency * math.sqrt(shape[0] / 2) * _twin_columns(key, shape, dtype)

        def phases(key: Array, shape: Any, dtype: Any = jnp.float32) -> Array:
            return jnp.tile(jax.random.uniform(key, (self.width // 2,), dtype, 0, 2 * math.pi), 2)

        lifted = jnp.concatenate([x, jnp.full_like(x[..., :1], math.sqrt(x.shape[-1]))], axis=-1)
        unit = lifted / jnp.linalg.norm(lifted, axis=-1, keepdims=True)
        plus, minus = jnp.split(
            jnp.sin(nn.Dense(self.width, kernel_init=weights, bias_init=phases)(unit)), 2, -1
        )
        return (plus - minus).sum(axis=-1, keepdims=True) / math.sqrt(self.width)


def _gaussian(key: Array, shape: Any, dtype: Any = jnp.float32) -> Array:
    return jax.random.normal(key, shape, dtype) * math.sqrt(2 / shape[0])


def _twin_columns(key: Array, shape: Any, dtype: Any = jnp.float32) -> Array:
    return jnp.tile(_gaussian(key, (shape[0], shape[1] // 2), dtype), (1, 2))


def _opposite_rows(key: Array, shape: Any, dtype: Any = jnp.float32) -> Array:
    half = _gaussian(key, (shape[0] // 2, 1), dtype) / 2
    return jnp.concatenate([half, -half])


def network_field(default: nn.Module | None) -> Any:
    def accept(value: Any) -> nn.Module:
        if not isinstance(value, nn.Module):
            raise InputError(f"must be a flax.linen module, got {type(value).__name__}")
        return value

    return checked(default, accept, leaf=False)


class Start(NamedTuple):
    """A network at its initial weights.

    Attributes:
        params: The weights.
        input_scale: Multiplies inputs. `start_network` gives a typical one coordinates of variance 1.
        gradient_norm: Divides gradient features. `start_network` gives their length at such an input.
        sketch: The random signs of a sketch, or None.
    """

    params: Any
    input_scale: Float[Array, ""]
    gradient_norm: Float[Array, ""]
    sketch: list[ntk.Factor] | None


def start_network(key: Array, network: nn.Module, spec: BanditSpec, features: int | None) -> Start:
    weight_key, input_key, sketch_key = jax.random.split(key, 3)
    typical = as_float(jax.random.rademacher(input_key, (16, spec.dim), jnp.float32))
    try:
        params = network.init(weight_key, typical[:1])
        jax.eval_shape(network.apply, params, typical[:1])
    except (TypeError, ValueError, FlaxError) as error:
        raise InputError(
            f"the network must run on its inputs alone, with no dropout or mode: {error}"
        ) from error
    if set(params) != {"params"}:
        raise InputError(f"the network may hold only parameters, but it has {', '.join(params)}")
    params = jax.tree.map(as_float, params)
    norm = jnp.sqrt(jnp.diag(ntk.ntk_gram(network, params, typical, typical)).mean())
    sketch = features and ntk.draw_sketch(sketch_key, network, params, spec.dim, features)
    return Start(params, as_float(math.sqrt(spec.dim) / spec.feature_norm), norm, sketch or None)


def initial_output(network: nn.Module, start: Start, x: Array) -> Array | float:
    """The output at the initial weights, which is subtracted so that every network starts at 0."""
    return 0.0 if type(network) is MLP else ntk.network_output(network, start.params, x)


def pack(network: nn.Module, params: Any) -> Any:
    """The weights as `batch_outputs` takes them. An MLP's become one [out, in + 1] matrix for each layer."""
    if type(network) is not MLP:
        return params
    layers = (params["params"][f"Dense_{depth}"] for depth in range(len(network.widths) + 1))
    return [jnp.concatenate([layer["kernel"], layer["bias"][None]]).T for layer in layers]


@jax.named_scope("batch_outputs")
def batch_outputs(network: nn.Module, start: Start, packed: Any, inputs: Float[Array, "n dim"]) -> Array:
    """The outputs less the initial ones."""
    if type(network) is not MLP:
        now, first = (jnp.asarray(network.apply(weights, inputs)) for weights in (packed, start.params))
        return (now - first).reshape(len(inputs))
    # With the batch as the last axis, a CPU's vectors are full whatever the widths.
    # The barrier lets the caller's gather copy whole rows.
    x, ones = jax.lax.optimization_barrier(inputs).T, jnp.ones((1, len(inputs)), inputs.dtype)
    for layer in packed[:-1]:
        x = _ACTIVATIONS[network.activation](layer @ jnp.concatenate([x, ones]))
    return packed[-1][0] @ jnp.concatenate([x, ones])
