"""A network that is really trained."""

from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int32

from mlr_jax.core.config import choice, size
from mlr_jax.core.model import Estimate, Model, Units
from mlr_jax.core.numerics import choose
from mlr_jax.core.observations import Observation, Point
from mlr_jax.core.registry import register
from mlr_jax.core.specs import BanditSpec
from mlr_jax.core.status import Code, earliest, first_fault
from mlr_jax.kernels import ntk
from mlr_jax.kernels.branches import refit_is_due
from mlr_jax.kernels.samples import Samples
from mlr_jax.models.gradient_widths import Diagonal, Full
from mlr_jax.models.groups import count_heads, head_of, number_groups, over_arms, stack
from mlr_jax.models.networks import Start, initial_output, start_network
from mlr_jax.models.training import Objective, Training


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
class Neural(Training, Model):
    """A network for each regression, trained on a schedule, with widths from its current gradient.

    A refit takes warm-started minibatch steps on sum(w^2 loss) + ridge |theta - theta_0|^2. Memory grows
    as rounds x (dim + regressions); the time of a round does not grow.

    Args:
        network: Any flax.linen module that maps a batch of inputs to one number each.
        optimizer: Any optax optimiser that needs only gradients. None means Adam.
        learning_rate: Adam's rate. An optimiser of your own ignores it.
        refit_every: Rounds between refits. With None the gaps grow in step with the rounds.
        steps: Optimiser steps in a refit.
        batch: Samples in a step, drawn with replacement. None uses all of them.
        loss: "squared", or "logistic", where the mean is a sigmoid across the reward range.
        widths: "full" keeps all of V, and "diagonal" its diagonal.
        features: The size to which a full V's gradients are sketched. None keeps them whole.
        capacity: The longest horizon that it accepts.
    """

    loss: str = choice("squared", "logistic")
    widths: str = choice("full", "diagonal")
    features: int | None = size(64, optional=True)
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
            optimiser=stack(stack(self.make_optimiser().init(start.params), ridge.size), heads),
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
        due = refit_is_due(step, self.refit_every)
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

    def _mean_and_factors(self, state: NeuralState, params: Any, x: Array) -> tuple[Array, list[ntk.Factor]]:
        output, factors = ntk.gradient_factors(self.network, params, x)
        output -= initial_output(self.network, state.start, x)
        low, high = state.target_range
        return (output if self.loss == "squared" else low + (high - low) * nn.sigmoid(output)), factors

    def _estimate(self, state: NeuralState, head: Any, x: Array) -> Estimate:
        def one_level(params: Any, widths: Any) -> Estimate:
            mean, factors = self._mean_and_factors(state, params, state.start.input_scale * x)
            correction, width = self._matrix.correction_and_width(widths, state.start, factors)
            return Estimate(mean + correction, width)

        return jax.vmap(one_level)(*head)

    def _losses(self, state: NeuralState, members: Array, network: Any, positions: Array) -> Array:
        samples, (low, high), rows = state.samples, state.target_range, members[positions]
        outputs = network(samples.inputs[rows])
        if self.loss == "squared":
            losses = (outputs - samples.targets[rows]) ** 2
        else:
            losses = nn.softplus(outputs) - outputs * (samples.targets[rows] - low) / (high - low)
        return samples.weights[rows] ** 2 * losses

    def _refit(self, state: NeuralState, step: Array, wanted: Array) -> tuple[Any, Any, Array]:
        """Every network's new weights and optimiser state, and whether training diverged."""
        words = self.draw_batches(state.key_data, step)

        def train_one(trained: Any, members: Array, count: Array, ridge: Array) -> Any:
            objective = Objective(partial(self._losses, state, members), count, ridge, state.start.params)
            return self.train(objective, state.start, trained, words)

        old = state.params, state.optimiser
        new, stable = jax.vmap(jax.vmap(train_one), (0, 0, 0, None))(
            old, state.members, state.counts, state.ridge
        )
        diverged = ~stable.all()
        params, moments = choose(wanted & ~diverged, new, old)
        return params, moments, wanted & diverged
