"""The memory that a sweep may use."""

from pathlib import Path
from typing import NamedTuple

import jax

from mlr_jax.core.limits import refuse_above
from mlr_jax.sweep.devices import on_cpu

# The rest is left for Python, JAX and the compiler.
_SHARE = 0.75
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


class Budget(NamedTuple):
    """Bytes on the host, and on each accelerator if there are any.

    They come from sizes and not from what is free just now, so a command always chunks its seeds alike.
    """

    host: int
    accelerator: int | None

    @classmethod
    def of(cls, limit: int | None) -> "Budget":
        host = int(_SHARE * host_bytes()) if limit is None else limit
        if on_cpu():
            return cls(host, None)
        sizes = [(device.memory_stats() or {}).get("bytes_limit", host) for device in jax.local_devices()]
        return cls(host, min(int(_SHARE * min(sizes)), limit or max(sizes)))

    def seeds_at_once(self, results: int, data: int, devices: int, state: int, working: int) -> int:
        """How many seeds each device can play at a time. Raises, with the estimate, if that is none.

        Args:
            results: The records of all seeds. They are held twice while stored ones are taken up.
            data: The arrays of the environments and agents, which each device holds once.
            devices: The number in use on this host.
            state: One seed's state, of which a checkpoint makes two copies on the host.
            working: All that one seed needs on its device.
        """
        remedy = "or raise the memory budget"
        refuse_above(self.host, 2 * results, "the results", f"use a larger stride or fewer seeds, {remedy}")
        # For each memory: its size, what it holds anyway, and what each seed of a device adds.
        if self.accelerator is None:
            memories = [(self.host, 2 * results + devices * data, devices * (working + 2 * state))]
        else:
            memories = [(self.host, 2 * results, devices * 2 * state), (self.accelerator, data, working)]
        for size, fixed, each in memories:
            what = "even with one seed at a time, this sweep"
            refuse_above(size, fixed + each, what, f"use a smaller grid, problem or delay, {remedy}")
        return min((size - fixed) // each for size, fixed, each in memories)


def host_bytes() -> int:
    """The machine's memory, or less where a control group sets a limit, as Slurm and containers do."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        name = "memory.limit_in_bytes" if controllers else "memory.max"  # versions 1 and 2
        own = Path(group.lstrip("/"))
        files = [_CGROUPS / controllers / folder / name for folder in (own, *own.parents)]
        texts = [file.read_text().strip() for file in files if file.exists()]
        limits += [int(text) for text in texts if text != "max"]
    return min(limits)
