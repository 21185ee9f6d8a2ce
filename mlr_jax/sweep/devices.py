"""How a sweep is laid out on one host's hardware: devices, threads, chunks of seeds and compiler options."""

import math
import os
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding, SingleDeviceSharding

# On a CPU, a chunk of seeds runs all its rounds while its state stays in one core's cache.
_CPU_CHUNK_BYTES = 512 * 2**10
_CPU_CHUNK_SEEDS = 64
# An episode is hundreds of small operations, whose fixed costs matter more than the cache.
_EPISODIC_FACTOR = 8
_ACCELERATOR_CHUNK_BYTES = 2**30

_IS_OLD_XLA = jax.__version_info__ < (0, 11)

SHARED, BY_SEED = PartitionSpec(), PartitionSpec("seeds")


class Layout(NamedTuple):
    """Each of the threads plays one chunk at a time, which has `width` seeds on every device."""

    threads: int
    width: int


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def default_workers() -> int:
    """One thread for each core that this process may use, or one thread to feed the accelerators."""
    if not on_cpu():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def mesh_for(seeds: int) -> Mesh:
    """This host's devices, or as many as it has seeds for."""
    return Mesh(jax.local_devices()[: max(1, seeds)], ("seeds",))


def sharding(mesh: Mesh, partition: PartitionSpec) -> Sharding:
    return NamedSharding(mesh, partition) if mesh.size > 1 else SingleDeviceSharding(mesh.devices.item())


def best_width(touched_bytes: int, episodic: bool) -> int:
    """The most seeds that it pays to play together on a device, given the memory that a round touches."""
    if not on_cpu():
        return max(1, _ACCELERATOR_CHUNK_BYTES // touched_bytes)
    room = _CPU_CHUNK_BYTES * (_EPISODIC_FACTOR if episodic else 1)
    return max(1, min(_CPU_CHUNK_SEEDS, room // touched_bytes))


def lay_out(seeds: int, devices: int, workers: int, widest: int, at_once: int) -> Layout:
    """Equal numbers of chunks for the threads, with little padding and at most `at_once` seeds a device."""
    seeds = max(1, math.ceil(seeds / devices))
    threads = min(math.ceil(workers / devices), at_once, seeds)
    chunks_per_thread = math.ceil(seeds / (threads * min(widest, at_once // threads)))
    return Layout(threads, math.ceil(seeds / (threads * chunks_per_thread)))


def compiler_options(runs_once: bool = False) -> dict[str, Any]:
    """Options for the sweep's own programs. JAX's global configuration is left alone."""
    if not on_cpu():
        # GPUs that share out their autotuning wait for ever unless all hosts compile the same programs.
        return {"xla_gpu_shard_autotuning": False} if jax.default_backend() == "gpu" else {}
    if runs_once:
        # The older code generator compiles in half the time, but its loops can be twice as slow.
        return {"xla_backend_optimization_level": 0} | (
            {"xla_cpu_use_fusion_emitters": False} if _IS_OLD_XLA else {}
        )
    # The threads already share the cores out by seed.
    disabled = ["cpu-parallel-task-assigner"]
    if _IS_OLD_XLA:
        # This XLA removes optimisation barriers before it fuses, unless told not to. Its emitter for
        # small loops then cannot handle them, so that goes too.
        disabled += ["cse_barrier_expander", "small-while-loop-hoisting"]
    return {"xla_cpu_prefer_vector_width": 512, "xla_disable_hlo_passes": ",".join(disabled)}
