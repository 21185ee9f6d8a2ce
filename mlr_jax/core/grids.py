"""Continuous states: a box, with a grid of nodes on which functions are stored and integrated."""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from mlr_jax.core.config import as_count
from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import as_float

_DEFAULT_NODES = {1: 64, 2: 20, 3: 10}


class Grid(NamedTuple):
    """Evenly spaced nodes in the unit cube, with the last axis varying fastest."""

    side: int
    dim: int

    @property
    def size(self) -> int:
        return self.side**self.dim

    @property
    def points(self) -> Float[np.ndarray, "size dim"]:
        return np.indices((self.side,) * self.dim).reshape(self.dim, -1).T / max(1, self.side - 1)

    @property
    def weights(self) -> Float[np.ndarray, "size"]:
        """Those of the trapezoid rule. They sum to 1."""
        weights = np.where((self.points == 0) | (self.points == 1), 0.5, 1).prod(axis=1)
        return weights / weights.sum()

    def shares(self, position: Float[Any, "*points dim"], xp: Any = jnp) -> Float[Array, "*points size"]:
        """Each node's weight in the multilinear interpolation at a position. `xp` may be NumPy."""
        offsets = (self.side - 1) * xp.clip(position, 0, 1)[..., None]
        steps = xp.arange(self.side, dtype=offsets.dtype).reshape((1,) * position.ndim + (-1,))
        hats = xp.maximum(1 - abs(offsets - steps), 0)

        def outer(first: Any, second: Any) -> Any:
            return (first[..., :, None] * second[..., None, :]).reshape(*first.shape[:-1], -1)

        return functools.reduce(outer, (hats[..., axis, :] for axis in range(self.dim)))


@dataclasses.dataclass(frozen=True)
class Box:
    """States that are points of a box in one to three dimensions.

    Args:
        low: The least value of each coordinate. A number stands for one dimension.
        high: The largest.
        nodes: Quadrature nodes along each axis. The default is 64, 20 or 10, by the dimension.
    """

    low: Any
    high: Any
    nodes: Any = None

    def __post_init__(self) -> None:
        try:
            low, high = np.broadcast_arrays(*(np.array(end, float, ndmin=1) for end in (self.low, self.high)))
        except (TypeError, ValueError):
            raise InputError("Box: low and high must be numbers, or lists of the same length") from None
        if low.ndim != 1 or low.size not in _DEFAULT_NODES:
            raise InputError(f"Box: it must have one to three dimensions, got shape {low.shape}")
        if not (np.isfinite([low, high]).all() and (low < high).all()):
            raise InputError(f"Box: low and high must be finite, with low < high; got {low} and {high}")
        nodes = _DEFAULT_NODES[low.size] if self.nodes is None else as_count(self.nodes, 2, name="Box: nodes")
        for name, value in (("low", tuple(low.tolist())), ("high", tuple(high.tolist())), ("nodes", nodes)):
            object.__setattr__(self, name, value)

    @property
    def grid(self) -> Grid:
        return Grid(self.nodes, len(self.low))

    @property
    def points(self) -> Float[np.ndarray, "nodes dim"]:
        """The nodes, in the order of every table over states."""
        return self.low + self.grid.points * np.subtract(self.high, self.low)

    def position(self, states: Any, xp: Any = jnp) -> Float[Array, "*points dim"]:
        """States as points of the unit cube. In one dimension a state may be a plain number."""
        states = as_float(states) if xp is jnp else np.asarray(states, float)
        if self.grid.dim == 1 and states.shape[-1:] != (1,):
            states = states[..., None]
        if states.shape[-1:] != (self.grid.dim,):
            raise InputError(f"a state must have {self.grid.dim} coordinates, got shape {states.shape}")
        low, high = (
            xp.broadcast_to(xp.asarray(end, states.dtype), states.shape) for end in (self.low, self.high)
        )
        return (states - low) / (high - low)


def is_inside(position: Any) -> Any:
    """Whether each position is in the unit cube, up to rounding. A NaN is not."""
    return (abs(position - 0.5) <= 0.5 + 1e-5).all(axis=-1)
