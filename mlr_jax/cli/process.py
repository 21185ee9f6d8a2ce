"""What the command sets for its whole process, which the library itself never does."""

import os
import warnings
from pathlib import Path

import jax

from mlr_jax.core.errors import InputError

_CACHE_BYTES = 2**30


def keep_compiled_programs() -> None:
    """Turn on JAX's persistent cache, unless the user has configured it."""
    if os.environ.get("JAX_COMPILATION_CACHE_DIR") is not None:
        return
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    jax.config.update("jax_compilation_cache_dir", str(home / "mlr_jax"))
    jax.config.update("jax_compilation_cache_max_size", _CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    # A cache that is damaged or cannot be written only costs a compilation.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache entry")


def join_hosts(coordinator: str | None, processes: int | None, process_id: int | None) -> None:
    """Start `jax.distributed`. It reads whatever is None from Slurm or Open MPI."""
    if processes is not None and process_id is not None and not 0 <= process_id < processes:
        raise InputError(f"--process-id must be from 0 to {processes - 1}, got {process_id}")
    if coordinator is not None and not coordinator.rpartition(":")[2].isdecimal():
        raise InputError(f"--coordinator must be HOST:PORT, got {coordinator}")
    # This service would swallow a SIGTERM.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(coordinator, processes, process_id)
    except ValueError as error:
        raise InputError(
            f"cannot join the other processes: {error} Start under srun or mpirun, or give all of "
            "--coordinator, --processes and --process-id"
        ) from None
