"""A flax network's gradient features, kept in factored form.

A dense layer's gradient is the outer product of its input a (with a 1 for the bias) and its
back-propagated signal delta. So inner products, sketches and diagonal norms of gradients need only
those two vectors, and never the gradient itself. Any other network is one factor: a = 1, and delta
the whole gradient.
"""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float

from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import einsum


class Factor(NamedTuple):
    inputs: Float[Array, "*points fan_in"]
    signals: Float[Array, "*points fan_out"]


def network_output(network: nn.Module, params: Any, x: Float[Array, "dim"]) -> Float[Array, ""]:
    """The network's one number at one point. It is called on a batch of one."""
    output: Any = network.apply(params, x[None])
    if getattr(output, "size", None) != 1:
        raise InputError(
            f"the network must give one number for each input, got {jax.tree.map(jnp.shape, output)}"
        )
    return output.reshape(())


def gradient_factors(network: nn.Module, params: Any, x: Float[Array, "dim"]) -> tuple[Array, list[Factor]]:
    """The output at one point, and the factors of its gradient with respect to the parameters."""
    layers = _dense_layers(network, params, x)
    if layers is None:
        output, gradient = jax.value_and_grad(network_output, 1)(network, params, x)
        return output, [Factor(jnp.ones(1, x.dtype), ravel_pytree(gradient)[0])]

    def shifted(shifts: list[Array]) -> tuple[Array, list[Array]]:
        inputs: list[Array] = []

        def tap(method: Any, args: Any, kwargs: Any, context: Any) -> Any:
            output = method(*args, **kwargs)
            if not _is_dense_call(context):
                return output
            bias = jnp.ones(int(context.module.use_bias), x.dtype)
            inputs.append(jnp.concatenate([args[0].ravel(), bias]))
            return output + shifts[len(inputs) - 1].reshape(output.shape)

        with nn.intercept_methods(tap):
            return network_output(network, params, x), inputs

    zeros = [jnp.zeros(width, x.dtype) for width in layers]
    (output, inputs), signals = jax.value_and_grad(shifted, has_aux=True)(zeros)
    return output, list(map(Factor, inputs, signals))


def ntk_gram(
    network: nn.Module, params: Any, first: Float[Array, "m dim"], second: Array
) -> Float[Array, "m n"]:
    """The inner products of the gradients at two sets of points."""
    left, right = (jax.vmap(lambda x: gradient_factors(network, params, x)[1])(xs) for xs in (first, second))
    return factor_gram(left, right)


def factor_gram(left: list[Factor], right: list[Factor]) -> Float[Array, "m n"]:
    """The same from the points' factors."""
    products = (
        einsum("mi,ni->mn", one.inputs, other.inputs) * einsum("mo,no->mn", one.signals, other.signals)
        for one, other in zip(left, right, strict=True)
    )
    return jnp.asarray(sum(products))


def ntk_features(
    network: nn.Module, params: Any, points: Float[Array, "n dim"], sketch: list[Factor] | None = None
) -> Float[Array, "n features"]:
    """The gradients at the points, layer by layer, or their sketch if one is given."""
    return jax.vmap(lambda x: combine(gradient_factors(network, params, x)[1], sketch))(points)


def draw_sketch(key: Array, network: nn.Module, params: Any, dim: int, features: int) -> list[Factor]:
    """Random signs that map gradients to `features` numbers, and keep inner products on average."""
    dtype = jax.tree.leaves(params)[0].dtype
    shapes = jax.eval_shape(lambda: gradient_factors(network, params, jnp.zeros(dim, dtype))[1])
    leaves, structure = jax.tree.flatten(shapes)
    signs = [
        jax.random.rademacher(leaf_key, (leaf.size, features), jnp.float32).astype(dtype)
        for leaf, leaf_key in zip(leaves, jax.random.split(key, len(leaves)), strict=True)
    ]
    return jax.tree.unflatten(structure, signs)


def combine(factors: list[Factor], sketch: list[Factor] | None) -> Float[Array, "features"]:
    """One point's gradient as a vector, or its sketch."""
    if sketch is None:
        return jnp.concatenate([jnp.outer(*factor).ravel() for factor in factors])
    total = sum(
        einsum("i,if->f", factor.inputs, signs.inputs) * einsum("o,of->f", factor.signals, signs.signals)
        for factor, signs in zip(factors, sketch, strict=True)
    )
    return jnp.asarray(total) / math.sqrt(sketch[0].inputs.shape[1])


def _is_dense_call(context: Any) -> bool:
    return type(context.module) is nn.Dense and context.method_name == "__call__"


def _dense_layers(network: nn.Module, params: Any, x: Array) -> list[int] | None:
    """Each dense layer's width, if all parameters are in such layers and each is applied to one vector."""
    calls: list[tuple[Any, int, int]] = []

    def note(method: Any, args: Any, kwargs: Any, context: Any) -> Any:
        output = method(*args, **kwargs)
        if _is_dense_call(context):
            once = len(args) == 1 and output.size == output.shape[-1]
            weights = (args[0].size + context.module.use_bias) * output.size if once else -1
            calls.append((context.module.path, output.size, weights))
        return output

    with nn.intercept_methods(note):
        program = jax.make_jaxpr(lambda params: network_output(network, params, x))(params).jaxpr
    # Tied or normalised weights are also used outside their layer's own product and sum.
    uses = [
        [step.primitive.name for step in program.eqns for used in step.invars if used is param]
        for param in program.invars
    ]
    plain = all(use in (["dot_general"], ["reshape"], ["add"]) for use in uses)
    paths, widths, weights = ([call[part] for call in calls] for part in range(3))
    covers_all = sum(weights) == sum(leaf.size for leaf in jax.tree.leaves(params))
    return widths if plain and covers_all and -1 not in weights and len(set(paths)) == len(paths) else None
