"""How a network is trained at a refit."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int32, UInt32

from mlr_jax.core.config import Config, checked, real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float, choose
from mlr_jax.kernels.branches import over_blocks
from mlr_jax.kernels.draws import THREEFRY, random_bits
from mlr_jax.models.networks import MLP, Start, batch_outputs, network_field, pack

# A refit has diverged if it multiplies (objective + 1) by this much.
_DIVERGENCE = 100
# A full batch is summed in blocks, so that its cost follows the samples and not the room for them.
_BLOCK = 64


class Objective(NamedTuple):
    """The losses of the first `samples` rows, plus ridge |theta - centre|^2, all over that number.

    `losses(outputs, rows)` gives those rows' losses, where `outputs(inputs)` runs the network on a batch.
    """

    losses: Callable[[Callable[[Array], Array], Int32[Array, "rows"]], Float[Array, "rows"]]
    samples: Array
    ridge: Any
    centre: Any


def _accept_optimizer(value: Any) -> Any:
    if not (hasattr(value, "init") and hasattr(value, "update")):
        raise InputError(f"must be an optax optimiser such as optax.adamw(1e-3), got {type(value).__name__}")
    return value


class Training(Config):
    """A network and its schedule. `Neural` describes the arguments."""

    network: nn.Module = network_field(MLP())
    optimizer: Any = checked(None, _accept_optimizer, leaf=False)
    learning_rate: float = real(0.003, above=0)
    refit_every: int | None = size(20, optional=True)
    steps: int = size(10)
    batch: int | None = size(64, optional=True)

    def make_optimiser(self) -> Any:
        import optax  # slow to load

        return optax.adam(self.learning_rate) if self.optimizer is None else self.optimizer

    def draw_batches(self, key_data: Array, step: Array) -> UInt32[Array, "steps batch"]:
        """Random words that pick each step's samples. A full batch uses some to check for divergence."""
        key = jax.random.fold_in(jax.random.wrap_key_data(key_data, impl=THREEFRY), step)
        steps, batch = (1, _BLOCK) if self.batch is None else (self.steps, self.batch)
        return random_bits(key, steps * batch).reshape(steps, batch)

    def train(self, objective: Objective, start: Start, trained: Any, words: Array) -> tuple[Any, Array]:
        """The weights and the optimiser's state after a refit, and whether it was stable."""
        optimiser, count = self.make_optimiser(), jnp.maximum(objective.samples, 1)

        def losses(packed: Any, rows: Array) -> Array:
            return objective.losses(partial(batch_outputs, self.network, start, packed), rows)

        def penalty(params: Any) -> Array:
            moves = jax.tree.map(lambda now, centre: ((now - centre) ** 2).sum(), params, objective.centre)
            return objective.ridge * sum(jax.tree.leaves(moves)) / as_float(count)

        def estimate(params: Any, rows: Array) -> Array:
            return losses(pack(self.network, params), rows).mean() + penalty(params)

        def block_loss(packed: Any, block: Array) -> Array:
            rows = block * _BLOCK + jnp.arange(_BLOCK, dtype=jnp.int32)
            return jnp.where(rows < objective.samples, losses(packed, rows), 0).sum() / as_float(count)

        def exact_gradient(params: Any) -> Any:
            packed, unpack = jax.vjp(partial(pack, self.network), params)
            total = over_blocks(
                objective.samples,
                _BLOCK,
                lambda block, total: _add(total, jax.grad(block_loss)(packed, block)),
                jax.tree.map(jnp.zeros_like, packed),
            )
            return _add(unpack(total)[0], jax.grad(penalty)(params))

        def descend(trained: Any, rows: Array | None) -> tuple[Any, None]:
            params, moments = trained
            gradient = exact_gradient(params) if rows is None else jax.grad(estimate)(params, rows)
            changes, moments = optimiser.update(gradient, moments, params)
            return (_add(params, changes), moments), None

        rows = (words % count.astype(jnp.uint32)).astype(jnp.int32)
        new, _ = jax.lax.scan(descend, trained, None if self.batch is None else rows, self.steps)
        new = choose(objective.samples > 0, new, trained)
        before, after = (estimate(params, rows[0]) for params, _ in (trained, new))
        return new, after <= _DIVERGENCE * (before + 1)


_add = partial(jax.tree.map, jnp.add)
