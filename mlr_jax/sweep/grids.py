"""Which agents run together as one mapped program."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from mlr_jax.core.agent import Agent
from mlr_jax.core.numerics import float_dtype


class Grid(struct.PyTreeNode):
    """Agents that differ only in real-valued hyper-parameters. Those are stacked, and arrays are shared."""

    agent: Agent
    stacked: tuple[bool, ...] = struct.field(pytree_node=False)
    size: int = struct.field(pytree_node=False)

    def map(self, function: Callable[..., Any], *states: Any) -> Any:
        """Apply `function(agent, *states)` at every point."""
        leaves, structure = jax.tree.flatten(self.agent)
        if self.size > 1:
            axes = jax.tree.unflatten(structure, [0 if stacked else None for stacked in self.stacked])
            return jax.vmap(function, (axes, *(0 for _ in states)), axis_size=self.size)(self.agent, *states)
        leaves = [leaf[0] if stacked else leaf for leaf, stacked in zip(leaves, self.stacked, strict=True)]
        return map_one(partial(function, jax.tree.unflatten(structure, leaves)), *states)


def map_one(function: Callable[..., Any], *stacks: Any) -> Any:
    """`vmap` over an axis of length 1, which inside the loop would cost XLA copies and vectorisation."""
    result = function(*jax.tree.map(lambda leaf: leaf[0], stacks))
    return jax.tree.map(lambda leaf: jnp.asarray(leaf)[None], result)


def grids_of(agents: Sequence[Agent]) -> list[tuple[list[int], Grid]]:
    """Each grid, after the positions of its agents."""
    return [(members, _stack([agents[at] for at in members])) for members in _group(agents)]


def _group(agents: Sequence[Agent]) -> list[list[int]]:
    """The positions of agents that have the same static fields and hold the very same arrays."""
    groups: dict[Any, list[int]] = {}
    for position, agent in enumerate(agents):
        leaves, structure = jax.tree.flatten(agent)
        arrays = tuple(id(leaf) if np.ndim(leaf) > 0 else None for leaf in leaves)
        groups.setdefault((structure, arrays), []).append(position)
    return list(groups.values())


def _stack(agents: Sequence[Agent]) -> Grid:
    def stack(*leaves: Any) -> Any:
        if np.ndim(leaves[0]) > 0:
            return leaves[0]
        values = np.asarray(leaves)
        return values.astype(float_dtype()) if values.dtype.kind == "f" else values

    stacked = tuple(np.ndim(leaf) == 0 for leaf in jax.tree.leaves(agents[0]))
    return Grid(jax.tree.map(stack, *agents), stacked, len(agents))
