"""How a sweep is laid out on the hardware: threads, chunks of seeds, and compiler options."""

import math
import os
from typing import Any

import jax

# On a CPU, a chunk of seeds runs all its rounds while its state stays in one core's cache.
_CPU_CHUNK_BYTES = 512 * 2**10
_CPU_CHUNK_SEEDS = 64
# An episode is hundreds of small operations, whose fixed costs matter more than the cache.
_EPISODIC_FACTOR = 8
_ACCELERATOR_CHUNK_BYTES = 2**30


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def default_workers() -> int:
    """One thread for each core that this process may use, or one thread to feed an accelerator."""
    if not on_cpu():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def chunk_size(seeds: int, bytes_per_seed: int, workers: int, episodic: bool = False) -> int:
    """Seeds in each chunk, such that the workers get equal numbers of chunks with little padding."""
    if on_cpu():
        room = _CPU_CHUNK_BYTES * (_EPISODIC_FACTOR if episodic else 1)
        most = min(_CPU_CHUNK_SEEDS, room // bytes_per_seed)
    else:
        most = _ACCELERATOR_CHUNK_BYTES // bytes_per_seed
    chunks_per_worker = math.ceil(seeds / (workers * max(1, most)))
    return math.ceil(seeds / (workers * chunks_per_worker))


def compiler_options(runs_once: bool = False) -> dict[str, Any]:
    """Options for the sweep's own programs. JAX's global configuration is left alone."""
    if not on_cpu():
        return {}
    if runs_once:
        return {"xla_backend_optimization_level": 0}
    # The threads already share the cores out by seed.
    disabled = ["cpu-parallel-task-assigner"]
    if jax.__version_info__ < (0, 11):
        # This XLA removes optimisation barriers before it fuses, unless told not to. Its emitter for
        # small loops then cannot handle them, so that goes too.
        disabled += ["cse_barrier_expander", "small-while-loop-hoisting"]
    return {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": ",".join(disabled)}
