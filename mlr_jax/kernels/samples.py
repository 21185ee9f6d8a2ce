"""A buffer of weighted samples, for models that keep their data."""

import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float, Int32

from mlr_jax.core.limits import refuse_past_capacity
from mlr_jax.core.status import Code, first_fault


class Samples(struct.PyTreeNode):
    """Rows past `count` have weight 0. A sample's group says which regression it belongs to."""

    inputs: Float[Array, "capacity dim"]
    targets: Float[Array, "capacity"]
    weights: Float[Array, "capacity"]
    groups: Int32[Array, "capacity"]
    count: Int32[Array, ""]

    @classmethod
    def empty(cls, owner: str, rounds: int, capacity: int, dim: int, dtype: jnp.dtype) -> "Samples":
        """Room for one sample a round. A horizon past the owner's capacity is refused."""
        refuse_past_capacity(owner, rounds, capacity)
        column = jnp.zeros(rounds, dtype)
        return cls(jnp.zeros((rounds, dim), dtype), column, column, column.astype(jnp.int32), jnp.int32(0))

    def admit(self, weight: Array) -> tuple[Array, Array]:
        """The weight, or 0 if there is no room, and a status code."""
        full = (weight > 0) & (self.count == self.weights.size)
        return jnp.where(full, 0, weight), first_fault((full, Code.BUFFER_FULL))

    def next_row(self, weight: Array) -> Array:
        """Where a sample goes. For weight 0 this is past the end, so that a write there is dropped."""
        return jnp.where(weight > 0, self.count, self.weights.size)

    def append(self, x: Array, target: Array, weight: Array, group: Array) -> "Samples":
        """Store an admitted sample, unless its weight is 0."""
        row = self.next_row(weight)
        columns = (self.inputs, x), (self.targets, target), (self.weights, weight), (self.groups, group)
        stored = (column.at[row].set(value, mode="drop") for column, value in columns)
        return Samples(*stored, count=self.count + (weight > 0).astype(jnp.int32))  # type: ignore[misc]

    def weights_of(self, group: Array) -> Float[Array, "capacity"]:
        return jnp.where(self.groups == group, self.weights, 0)
