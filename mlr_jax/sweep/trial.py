"""The record of one agent on one environment."""

import dataclasses
from typing import Any

import numpy as np

from mlr_jax.core.agent import AgentState
from mlr_jax.core.status import Code
from mlr_jax.sweep.arrays import named_leaves

# The columns that tables and result files add to a trial's metrics and probes.
RESERVED_NAMES = (
    "env",
    "agent",
    "trial",
    "seed",
    "round",
    "failed",
    "status",
    "failed_round",
    "rounds",
    "seeds",
    "batch",
    "delay",
    "warm_start",
    "experiment",
    "against",
    "difference",
)


@dataclasses.dataclass(frozen=True)
class Trial:
    """One agent on one environment, over all seeds. Row i of every array belongs to seed id i.

    Attributes:
        agent: An expression that rebuilds the agent.
        env: An expression that rebuilds the environment.
        recorded: The number of rounds played at each record.
        metrics: Cumulative metrics such as "regret", of shape [seeds, records].
        probes: Values in the last round before each record, of shape [seeds, records, ...].
        status: Each seed's `Code`.
        failed_round: The round, counted from 0, of each seed's first refused step, or -1.
        compile_seconds: Time spent tracing and compiling, shared equally by the points of a grid.
        run_seconds: Wall time without compilation, shared in the same way.
        states: The agent's final states, stacked over seeds, if they were asked for.
    """

    agent: str
    env: str
    recorded: np.ndarray
    metrics: dict[str, np.ndarray]
    probes: dict[str, Any]
    status: np.ndarray
    failed_round: np.ndarray
    compile_seconds: float
    run_seconds: float
    states: AgentState | None = None

    @property
    def failed(self) -> np.ndarray:
        """True for each seed that refused a step. Averages leave these seeds out."""
        return self.status != Code.OK

    @property
    def failure_note(self) -> str | None:
        """One line on the failed seeds, if there are any."""
        if not self.failed.any():
            return None
        first = int(np.argmax(self.failed))
        return (
            f"{self.agent} on {self.env}: {self.failed.sum()} of {self.failed.size} seeds failed and are "
            f"left out of averages; seed {first} in round {self.failed_round[first]}: "
            + Code(self.status[first]).message
        )

    def columns(self, seeds: slice = slice(None)) -> dict[str, np.ndarray]:
        """The trial as a table with a row for each seed and record. An array gets a column for each entry."""
        ids, records = np.arange(*seeds.indices(self.status.size)), self.recorded.size
        columns = {"seed": np.repeat(ids, records), "round": np.tile(self.recorded, ids.size)}
        for name, values in named_leaves(self.metrics | self.probes).items():
            for index in np.ndindex(values.shape[2:]):
                columns[column_name(name, index)] = values[seeds, :, *index].ravel()
        return columns | {"failed": np.repeat(self.status[seeds] != Code.OK, records)}

    def __repr__(self) -> str:
        return f"<Trial of {self.agent} on {self.env}: {self.status.size} seeds, {self.recorded[-1]} rounds>"


def column_name(name: str, index: tuple[int, ...]) -> str:
    return f"{name}[{','.join(map(str, index))}]" if index else name
