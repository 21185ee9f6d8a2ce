"""A network that is really trained."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int32

from mlr_jax.core.config import as_count, checked, choice, real, size
from mlr_jax.core.errors import InputError
from mlr_jax.core.model import Estimate, Model, Units
from mlr_jax.core.numerics import choose
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, earliest, first_fault
from mlr_jax.kernels import ntk
from mlr_jax.kernels.draws import THREEFRY, random_bits
from mlr_jax.kernels.samples import Samples
from mlr_jax.models.gradient_widths import Diagonal, Full
from mlr_jax.models.groups import count_heads, head_of, number_groups, over_arms, stack
from mlr_jax.models.networks import MLP, Start, network_field, start_network

# A refit has diverged if it multiplies (objective + 1) by this much.
_DIVERGENCE = 100


def _accept_optimizer(value: Any) -> Any:
    if not (hasattr(value, "init") and hasattr(value, "update")):
        raise InputError(f"must be an optax optimiser such as optax.adamw(1e-3), got {type(value).__name__}")
    return value


class NeuralState(struct.PyTreeNode):
    """There is a network for each head and level, and those are the leading axes of the first five fields."""

    params: Any
    optimiser: Any
    widths: Any
    members: Int32[Array, "heads levels capacity"]  # rows of `samples`
    counts: Int32[Array, "heads levels"]
    samples: Samples
    start: Start
    ridge: Float[Array, "levels"]
    target_range: Float[Array, "2"]
    key_data: Array


@register
class Neural(Model):
    """A network for each regression, trained on a schedule, with widths from its current gradient.

    A refit takes warm-started minibatch steps on sum(w^2 loss) + ridge |theta - theta_0|^2. Memory grows
    as rounds x (dim + regressions); the time of a round does not grow.

    Args:
        network: Any flax.linen module that maps a batch of inputs to one number each.
        optimizer: Any optax optimiser that needs only gradients. None means Adam.
        learning_rate: Adam's rate. An optimiser of your own ignores it.
        refit_every: Rounds between refits.
        steps: Optimiser steps in a refit.
        batch: Samples in a step, drawn with replacement.
        loss: "squared", or "logistic", where the mean is a sigmoid across the reward range.
        widths: "full" keeps all of V, and "diagonal" its diagonal.
        features: The size to which a full V's gradients are sketched. None keeps them whole.
        capacity: The longest horizon that it accepts.
    """

    network: nn.Module = network_field(MLP())
    optimizer: Any = checked(None, _accept_optimizer, leaf=False)
    learning_rate: float = real(0.003, above=0)
    refit_every: int = size(20)
    steps: int = size(10)
    batch: int = size(64)
    loss: str = choice("squared", "logistic")
    widths: str = choice("full", "diagonal")
    features: int | None = checked(
        64, lambda value: None if value is None else as_count(value, 1), leaf=False
    )
    capacity: int = size(1_000_000)

    def init(self, key: Array, spec: BanditSpec, ridge: Array, units: Units = Units()) -> NeuralState:
        start_key, batch_key = jax.random.split(key)
        samples = Samples.empty("Neural", spec.rounds, self.capacity, spec.dim, ridge.dtype)
        start = start_network(start_key, self.network, spec, self.features if self.widths == "full" else None)
        _, factors = ntk.gradient_factors(self.network, start.params, samples.inputs[0])
        heads = count_heads(spec)
        counts = jnp.zeros((heads, ridge.size), jnp.int32)
        return NeuralState(
            params=stack(stack(start.params, ridge.size), heads),
            optimiser=stack(stack(self._optimiser().init(start.params), ridge.size), heads),
            widths=stack(jax.vmap(partial(self._matrix.empty, start, factors, spec.rounds))(ridge), heads),
            members=jnp.zeros((*counts.shape, spec.rounds), jnp.int32),
            counts=counts,
            samples=samples,
            start=start,
            ridge=ridge,
            target_range=units.to_target(jnp.asarray(spec.reward_range, ridge.dtype)),
            key_data=jax.random.bits(batch_key, (2,), jnp.uint32),
        )

    def predict(self, state: NeuralState, observation: Observation, arms: int) -> Estimate:
        return over_arms(partial(self._estimate, state), (state.params, state.widths), observation)

    def predict_at(self, state: NeuralState, point: Point) -> Estimate:
        return self._estimate(state, head_of((state.params, state.widths), point.arm), point.x)

    def update(
        self, state: NeuralState, point: Point, target: Array, weight: Array, level: Array, step: Array
    ) -> tuple[NeuralState, Array]:
        weight, code = state.samples.admit(weight)
        x = state.start.input_scale * point.x
        at = (point.arm if len(state.counts) > 1 else 0), (level if state.ridge.size > 1 else 0)

        # The refit comes first, so that a round in which it diverges can be refused whole.
        due = step % self.refit_every == 0
        trained = state.params, state.optimiser
        params, optimiser, diverged = jax.lax.cond(
            due, lambda: self._refit(state, step, weight > 0), lambda: (*trained, jnp.bool_(False))
        )
        weight = jnp.where(diverged, 0, weight)
        widths = self._matrix.maintain(state.widths, step, weight > 0, due)

        own_params, own_widths = jax.tree.map(lambda leaf: leaf[at], (params, widths))
        mean, factors = self._mean_and_factors(state, own_params, x)
        own_widths, ok = self._matrix.add(own_widths, state.start, factors, target - mean, weight)
        weight = jnp.where(ok, weight, 0)
        slot = jnp.where(weight > 0, state.counts[at], state.members.shape[-1])
        state = state.replace(
            params=params,
            optimiser=optimiser,
            widths=jax.tree.map(lambda leaf, own: leaf.at[at].set(own), widths, own_widths),
            members=state.members.at[*at, slot].set(state.samples.count, mode="drop"),
            counts=state.counts.at[at].add((weight > 0).astype(jnp.int32)),
            samples=state.samples.append(x, target, weight, number_groups(*state.counts.shape)[at]),
        )
        return state, earliest(code, first_fault((diverged | ~ok, Code.FIT_FAILED)))

    @property
    def _matrix(self) -> Any:
        return Full if self.widths == "full" else Diagonal

    def _optimiser(self) -> Any:
        import optax  # slow to load

        return optax.adam(self.learning_rate) if self.optimizer is None else self.optimizer

    def _offset(self, state: NeuralState, x: Array) -> Array | float:
        """The output at the initial weights, which is subtracted so that every network starts at 0."""
        return 0.0 if type(self.network) is MLP else ntk.network_output(self.network, state.start.params, x)

    def _mean_and_factors(self, state: NeuralState, params: Any, x: Array) -> tuple[Array, list[ntk.Factor]]:
        output, factors = ntk.gradient_factors(self.network, params, x)
        output -= self._offset(state, x)
        low, high = state.target_range
        return (output if self.loss == "squared" else low + (high - low) * nn.sigmoid(output)), factors

    def _estimate(self, state: NeuralState, head: Any, x: Array) -> Estimate:
        def one_level(params: Any, widths: Any) -> Estimate:
            mean, factors = self._mean_and_factors(state, params, state.start.input_scale * x)
            correction, width = self._matrix.correction_and_width(widths, state.start, factors)
            return Estimate(mean + correction, width)

        return jax.vmap(one_level)(*head)

    def _objective(self, params: Any, state: NeuralState, rows: Array, count: Array, ridge: Array) -> Array:
        """An unbiased estimate of one regression's objective, over its number of samples."""
        samples, (low, high) = state.samples, state.target_range
        outputs = jax.vmap(lambda x: ntk.network_output(self.network, params, x) - self._offset(state, x))(
            samples.inputs[rows]
        )
        if self.loss == "squared":
            losses = (outputs - samples.targets[rows]) ** 2
        else:
            losses = nn.softplus(outputs) - outputs * (samples.targets[rows] - low) / (high - low)
        moves = jax.tree.map(lambda now, first: ((now - first) ** 2).sum(), params, state.start.params)
        return (samples.weights[rows] ** 2 * losses).mean() + ridge * sum(jax.tree.leaves(moves)) / count

    def _refit(self, state: NeuralState, step: Array, wanted: Array) -> tuple[Any, Any, Array]:
        """Every network's new weights and optimiser state, and whether training diverged."""
        optimiser = self._optimiser()

        def train(trained: Any, members: Array, count: Array, ridge: Array, words: Array) -> Any:
            def descend(trained: Any, rows: Array) -> tuple[Any, None]:
                params, moments = trained
                gradient = jax.grad(self._objective)(params, state, rows, size, ridge)
                changes, moments = optimiser.update(gradient, moments, params)
                return (jax.tree.map(jnp.add, params, changes), moments), None

            size = jnp.maximum(count, 1).astype(ridge.dtype)
            rows = members[words % jnp.maximum(count, 1).astype(jnp.uint32)].reshape(self.steps, self.batch)
            new = choose(count > 0, jax.lax.scan(descend, trained, rows)[0], trained)
            before, after = (self._objective(one[0], state, rows[0], size, ridge) for one in (trained, new))
            return new, after <= _DIVERGENCE * (before + 1)

        key = jax.random.fold_in(jax.random.wrap_key_data(state.key_data, impl=THREEFRY), step)
        words = random_bits(key, self.steps * self.batch)
        old = state.params, state.optimiser
        new, stable = jax.vmap(jax.vmap(train, (0, 0, 0, 0, None)), (0, 0, 0, None, None))(
            old, state.members, state.counts, state.ridge, words
        )
        diverged = ~stable.all()
        params, moments = choose(wanted & ~diverged, new, old)
        return params, moments, wanted & diverged
