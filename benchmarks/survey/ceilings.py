"""What the machine can do at best, and how much of that a piece of work needs."""

import itertools
import math
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import jaxprs_in_params

import mlr_jax as mlr
from benchmarks.survey.pool import Row, device_to_itself
from mlr_jax.core.numerics import einsum
from mlr_jax.experiments.settings import problems_for, schedule_of
from mlr_jax.models.networks import start_network
from mlr_jax.models.training import Objective
from mlr_jax.sweep import rounds as one_seed
from mlr_jax.sweep.devices import compiler_options, on_cpu
from mlr_jax.sweep.keys import seed_streams

# (network, dim, batch): the default of Neural, the dueling paper's, and two larger ones.
TRAININGS = (
    ("MLP()", 16, 64),
    ("MLP((50, 50), 'relu')", 5, 1024),
    ("MLP((128, 128), 'relu')", 64, 256),
    ("MLP((512, 512), 'relu')", 128, 512),
)


def best_seconds(work: Callable[[], Any], repeats: int = 5) -> float:
    """The least time of several calls, after one that compiles."""
    jax.block_until_ready(work())
    times = []
    with device_to_itself():
        for _ in range(repeats):
            began = time.perf_counter()
            jax.block_until_ready(work())
            times.append(time.perf_counter() - began)
    return min(times)


def machine() -> Row:
    """Float32 operations and bytes a second, on one core or on the GPU. A CPU's bytes stay in its cache."""
    side, length, passes = (1024, 2**16, 2000) if on_cpu() else (8192, 2**28, 10)
    matrix, vector = np.ones((side, side), np.float32), jnp.ones(length)
    product, placed = jax.jit(lambda each: einsum("ij,jk->ik", each, each)), jnp.asarray(matrix)
    seconds = min(
        [best_seconds(lambda: product(placed))]
        + [best_seconds(lambda: matrix @ matrix) for _ in range(on_cpu())]
    )
    stream = jax.jit(
        lambda x: jax.lax.fori_loop(0, passes, lambda _, x: 1 - x, x), compiler_options=compiler_options()
    )
    return {
        "flops": 2 * side**3 / seconds,
        "bandwidth": 8 * length * passes / best_seconds(lambda: stream(vector)),
    }


def round_work(agent: mlr.Agent, env: mlr.Environment, rounds: int) -> Row:
    """One seed's operations in a round, and the bytes that its products read and write.

    Refits and other loops of unknown length are left out, and so are the random bits.
    """
    (problem,) = problems_for([agent], [env], rounds, schedule_of())
    streams = seed_streams(jnp.uint32(0), jnp.uint32(0))
    position = jax.eval_shape(one_seed.start, agent, problem, streams)
    operations, size = _count(
        jax.make_jaxpr(one_seed.play)(agent, problem, streams, position, jnp.int32(0)).jaxpr
    )
    return {"operations": operations, "bytes": size}


def _count(jaxpr: Any) -> np.ndarray:
    total = np.zeros(2)
    for step in jaxpr.eqns:
        name, inner = step.primitive.name, [_count(each) for each in jaxprs_in_params(step.params)]
        if name == "dot_general":
            summed = math.prod(
                step.invars[0].aval.shape[axis] for axis in step.params["dimension_numbers"][0][0]
            )
            total += (
                2 * summed * step.outvars[0].aval.size,
                4 * sum(each.aval.size for each in step.invars + step.outvars),
            )
        elif name in ("add", "sub", "mul") and jnp.issubdtype(step.outvars[0].aval.dtype, jnp.floating):
            total[0] += step.outvars[0].aval.size
        elif name == "cond":
            total += min(inner, key=sum)
        elif name != "while" and inner:
            total += inner[0] * (step.params["length"] if name == "scan" else 1)
    return total


def share(row: Row, rates: Row) -> float:
    """The larger of a sweep's shares of the two ceilings."""
    least = max(row["operations"] / rates["flops"], row["bytes"] / rates["bandwidth"])
    return 1e6 * least / row["sweep_us"]


def training(network: str, dim: int, batch: int) -> Row:
    """The operations a second in the products of `Neural`'s refits, mapped over seeds as in a sweep."""
    model = mlr.Neural(mlr.parse(network)[0], batch=batch, steps=20)
    key, seeds, widths = jax.random.key(0), 4 if on_cpu() else 256, [dim, *model.network.widths, 1]
    start = start_network(key, model.network, mlr.BanditSpec(2, dim), None)
    inputs = jax.random.normal(key, (seeds, 2048, dim))

    def refit(inputs: jax.Array) -> Any:
        def losses(outputs: Any, rows: jax.Array) -> jax.Array:
            return (outputs(inputs[rows]) - inputs[rows, 0]) ** 2

        objective = Objective(losses, jnp.int32(len(inputs)), 0.1, start.params)
        words = model.draw_batches(jax.random.key_data(key), jnp.int32(0))
        return model.train(objective, start, (start.params, model.make_optimiser().init(start.params)), words)

    refits = jax.jit(jax.vmap(refit), compiler_options=compiler_options())
    # Each weight takes part in three products, but the first layer's in two.
    weights = 3 * sum(map(math.prod, itertools.pairwise(widths))) - dim * widths[1]
    return {"flops": 2 * weights * batch * model.steps * seeds / best_seconds(lambda: refits(inputs))}
