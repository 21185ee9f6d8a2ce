"""A network linearised at its initial weights."""

import flax.linen as nn
from jaxtyping import Array

from mlr_jax.core.config import size
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.kernels import ntk
from mlr_jax.models.kernel_space import KernelSpace
from mlr_jax.models.networks import MLP, Start, network_field, start_network


@register
class NTK(KernelSpace):
    """Ridge regression on a network's gradient at its initial weights: the neural tangent kernel.

    Args:
        features: The size to which gradients are sketched. A round costs features^2.
        exact: Whether to use the gradients' own Gram matrix. Memory and the time of a round then grow
            as rounds^2.
        capacity: The longest horizon that the exact form accepts.
        network: Any flax.linen module that maps a batch of inputs to one number each.
    """

    features: int = size(96, at_least=2)
    network: nn.Module = network_field(MLP())

    def draw_basis(self, key: Array, spec: BanditSpec) -> Start:
        return start_network(key, self.network, spec, None if self.exact else self.features)

    def approximate(self, basis: Start, x: Array) -> Array:
        _, factors = ntk.gradient_factors(self.network, basis.params, basis.input_scale * x)
        return ntk.combine(factors, basis.sketch) / basis.gradient_norm

    def gram(self, basis: Start, first: Array, second: Array) -> Array:
        points = basis.input_scale * first, basis.input_scale * second
        return ntk.ntk_gram(self.network, basis.params, *points) / basis.gradient_norm**2
