"""How a sweep is laid out on one host's hardware: devices, threads, chunks of seeds and compiler options."""

import math
import os
from typing import Any, NamedTuple

import jax
from jax.sharding import Mesh, NamedSharding, PartitionSpec, Sharding, make_single_device_sharding

from mlr_jax.sweep.footprint import Footprint

# On a CPU, a chunk of seeds runs all its rounds while its state stays in one core's cache.
_CPU_CHUNK_BYTES = 512 * 2**10
_CPU_CHUNK_SEEDS = 64
# The logs of past rounds are read only now and then, so they may fill a larger cache.
_CPU_CHUNK_BYTES_WITH_LOGS = 32 * 2**20
# An episode is hundreds of small operations, whose fixed costs matter more than the cache.
_EPISODIC_FACTOR = 8
_ACCELERATOR_CHUNK_BYTES = 2**30
_LANES = 16  # float32 numbers in the widest vector
_LANED_SEED_BYTES = 64 * 2**10

_IS_OLD_XLA = jax.__version_info__ < (0, 11)

SHARED, BY_SEED = PartitionSpec(), PartitionSpec("seeds")


class Layout(NamedTuple):
    """Each of the threads plays one chunk at a time, which has `width` seeds on every device.

    They are mapped over by `lanes.in_lanes`, or else by `jax.vmap`.
    """

    threads: int
    width: int
    in_lanes: bool = False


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
    return (
        NamedSharding(mesh, partition) if mesh.size > 1 else make_single_device_sharding(mesh.devices.item())
    )


def best_width(footprint: Footprint, seeds: int, episodic: bool) -> int:
    """The most seeds that it pays to play together on a device."""
    if not on_cpu():
        return max(1, _ACCELERATOR_CHUNK_BYTES // footprint.whole)
    room = _CPU_CHUNK_BYTES * (_EPISODIC_FACTOR if episodic else 1)
    width = min(seeds, _CPU_CHUNK_SEEDS, _CPU_CHUNK_BYTES_WITH_LOGS // footprint.whole)
    return max(1, width if width * footprint.whole <= room else min(width, room // footprint.without_logs()))


def lay_out(seeds: int, devices: int, workers: int, widest: int, at_once: int) -> Layout:
    """Equal numbers of chunks for the threads, with little padding and at most `at_once` seeds a device."""
    seeds = max(1, math.ceil(seeds / devices))
    threads = min(math.ceil(workers / devices), at_once, seeds)
    chunks_per_thread = math.ceil(seeds / (threads * min(widest, at_once // threads)))
    return Layout(threads, math.ceil(seeds / (threads * chunks_per_thread)))


def lay_out_lanes(seeds: int, devices: int, workers: int, seed_bytes: int) -> Layout | None:
    """Chunks that fill whole vectors, or None if a seed is too large or a thread has too few."""
    threads, width, _ = lay_out(seeds, devices, workers, _CPU_CHUNK_SEEDS, max(1, seeds))
    if not on_cpu() or seed_bytes > _LANED_SEED_BYTES or width < 2 * _LANES:
        return None
    return Layout(threads, _LANES * math.ceil(width / _LANES), in_lanes=True)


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
    options: dict[str, Any] = {
        "xla_cpu_prefer_vector_width": 512,
        "xla_disable_hlo_passes": ",".join(disabled),
    }
    if not jax.config.values["jax_disable_most_optimizations"]:
        # Level 3 unrolls short loops before it can vectorise them, and compiles for longer.
        options["xla_backend_optimization_level"] = 2
    return options
