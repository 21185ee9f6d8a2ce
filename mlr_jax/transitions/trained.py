"""Section 4.2 of the OPO paper: a trained network, in a ball round its initial weights."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Float

from mlr_jax.core.numerics import as_float, choose, einsum
from mlr_jax.core.status import Code, first_fault
from mlr_jax.kernels.branches import refit_is_due
from mlr_jax.kernels.factorisations import eigh, qr
from mlr_jax.kernels.lagrangian import largest_rise
from mlr_jax.models.groups import stack
from mlr_jax.models.networks import Start, batch_outputs, pack, start_network
from mlr_jax.transitions.knots import KnotStages
from mlr_jax.transitions.stages import Confidence, Optimist, Samples


class Tangent(NamedTuple):
    """A network linearised at its fit, along the eigenvectors of the loss's curvature."""

    slopes: Float[Array, "knots actions*knots directions"]
    curvatures: Float[Array, "directions"]
    centre: Float[Array, "directions"]  # the fit
    radius: Float[Array, ""]  # what the other directions leave of the ball's


class TrainedState(NamedTuple):
    """All but `start` have a leading axis of kernels. An action's loss is T' gram T - 2 moments' T."""

    start: Start
    gram: Float[Array, "kernels actions cells cells"]
    moments: Float[Array, "kernels actions cells"]
    theta: Float[Array, "kernels parameters"]  # less the initial weights
    optimiser: Any
    tables: Float[Array, "kernels actions cells"]
    tangents: Any


class TrainedStages(KnotStages):
    """For `Neural`. Every episode takes `steps` projected steps on the whole loss, and every `refit_every`
    episodes (and in each before the first such) the network is linearised for the optimistic value."""

    def init(self, key: Array, confidence: Confidence) -> TrainedState:
        start = start_network(key, self.model.network, self.network_spec, None)
        theta = jnp.zeros_like(ravel_pytree(start.params)[0])
        moments = jnp.zeros((self.spec.actions, self.knots.size**2), theta.dtype)
        gram = jnp.zeros((*moments.shape, self.knots.size**2), theta.dtype)
        tangent = self._linearise(start, confidence.ball, theta, gram)
        own = gram, moments, theta, self.model.make_optimiser().init(theta), moments, tangent
        return TrainedState(start, *stack(own, self.count))

    def optimist(self, state: TrainedState, confidence: Confidence) -> Optimist:
        def bound(kernel: Array, function: Array) -> Array:
            averages, tangent = (
                self.averages(function),
                jax.tree.map(lambda leaf: leaf[kernel], state.tangents),
            )
            mean = einsum("ij,j->i", state.tables[kernel].reshape(-1, self.knots.size), averages)
            slopes = einsum("j,jqp->qp", averages, tangent.slopes)
            rise = largest_rise(
                slopes, tangent.curvatures, tangent.centre, confidence.root**2, tangent.radius
            )
            return self.at_nodes(mean + rise)

        return bound

    def learn(
        self, state: TrainedState, samples: Samples, confidence: Confidence, clock: Array
    ) -> tuple[TrainedState, Array]:
        inputs = einsum("hi,hj->hij", self.starts(samples), self.averages(samples.functions))
        inputs = jnp.where(samples.active[:, None], inputs.reshape(len(inputs), -1), 0)
        blocks, wanted = (samples.kernels, samples.actions), samples.active.any()
        gram = state.gram.at[blocks].add(inputs[:, :, None] * inputs[:, None])
        moments = state.moments.at[blocks].add(samples.targets(self.spec)[:, None] * inputs)

        old = state.theta, state.optimiser, state.tables
        new = jax.lax.map(
            lambda own: self._train(state.start, confidence.ball, *own), (*old[:2], gram, moments)
        )
        diverged = wanted & ~jnp.isfinite(new[2]).all()
        theta, optimiser, tables = choose(wanted & ~diverged, new, old)

        def linearise(tangents: Tangent) -> Tangent:
            fresh = jax.lax.map(
                lambda own: self._linearise(state.start, confidence.ball, *own), (theta, gram)
            )
            return choose(wanted, fresh, tangents)

        due = refit_is_due(clock + 1, self.model.refit_every) | (clock < (self.model.refit_every or 0))
        tangents = jax.lax.cond(due, linearise, lambda tangents: tangents, state.tangents)
        state = TrainedState(state.start, gram, moments, theta, optimiser, tables, tangents)
        return state, first_fault((diverged, Code.FIT_FAILED))

    def allow_for_ball(self, confidence: Confidence) -> Confidence:
        return confidence

    def log_cover(self, ball: ArrayLike) -> Any:
        start = jax.eval_shape(
            lambda: start_network(jax.random.key(0), self.model.network, self.network_spec, None)
        )
        return self.cover_of_ball(sum(leaf.size for leaf in jax.tree.leaves(start.params)), ball)

    def _outputs(self, start: Start, inputs: Array, theta: Array) -> Array:
        first, unravel = ravel_pytree(start.params)
        network = self.model.network
        return (
            batch_outputs(network, start, pack(network, unravel(first + theta)), inputs) / start.gradient_norm
        )

    def _train(
        self, start: Start, ball: ArrayLike, theta: Array, moments_of_steps: Any, gram: Array, moments: Array
    ) -> tuple[Array, Any, Array]:
        optimiser, table_of = (
            self.model.make_optimiser(),
            partial(self._outputs, start, self.inputs(theta.size)),
        )
        # Over the data's weight, a plain gradient step keeps its size as samples arrive.
        weight = 1 + gram[:, *np.diag_indices(gram.shape[1])].sum()

        def descend(_: Array, trained: tuple[Array, Any]) -> tuple[Array, Any]:
            theta, moments_of_steps = trained
            table, pull_back = jax.vjp(table_of, theta)
            slope = einsum("acd,ad->ac", gram, table.reshape(moments.shape)) - moments
            change, moments_of_steps = optimiser.update(
                *pull_back(slope.ravel() / weight), moments_of_steps, theta
            )
            theta += change
            return theta * jnp.minimum(1, ball / jnp.linalg.norm(theta)), moments_of_steps

        theta, moments_of_steps = jax.lax.fori_loop(0, self.model.steps, descend, (theta, moments_of_steps))
        return theta, moments_of_steps, table_of(theta).reshape(moments.shape)

    def _linearise(self, start: Start, ball: ArrayLike, theta: Array, gram: Array) -> Tangent:
        gradient = jax.grad(lambda theta, x: self._outputs(start, x[None], theta)[0])
        jacobian = jax.vmap(gradient, (None, 0))(theta, self.inputs(theta.size))
        count = min(self.model.features or theta.size, *jacobian.shape)
        # Random sums of the gradients span the directions that move the table most.
        probes = as_float(jax.random.normal(jax.random.key(0), (len(jacobian), count), jnp.float32))
        basis = qr(einsum("cp,cq->pq", jacobian, probes))[0]
        slopes = einsum("cp,pq->cq", jacobian, basis).reshape(*gram.shape[:2], count)
        curvatures, turn = eigh(einsum("acp,acq->pq", slopes, einsum("acd,adq->acq", gram, slopes)))
        centre = einsum("q,qr->r", einsum("p,pq->q", theta, basis), turn)
        slopes = einsum("acq,qr->acr", slopes, turn).reshape(-1, self.knots.size, count).swapaxes(0, 1)
        spare = jnp.maximum(ball**2 - (theta**2).sum(), 0)
        return Tangent(slopes, jnp.maximum(curvatures, 0), centre, jnp.sqrt(spare + (centre**2).sum()))
