"""Dealing rows one a round in a random order, and again in another once they are used up."""

import math

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int32, UInt32

_MAX_DECK = 2**16
_FEISTEL_ROUNDS = 8


class Deck(struct.PyTreeNode):
    """A Fisher-Yates shuffle in progress. It is exactly uniform, and holds a number for each row."""

    order: Int32[Array, "rows"]

    def deal(self, key: Array, step: Array) -> tuple[Array, tuple[Array, Array]]:
        """The round's row, and the move to give to `after`."""
        dealt = step % self.order.size
        swap = jnp.stack([jax.random.randint(key, (), dealt, self.order.size, jnp.int32), dealt])
        rows = self.order[swap]
        return rows[0], (swap, rows[::-1])

    def after(self, move: tuple[Array, Array]) -> "Deck":
        return Deck(self.order.at[move[0]].set(move[1]))


class Cipher(struct.PyTreeNode):
    """A keyed Feistel permutation. It takes no memory, and is near to uniform when there are many rows."""

    words: UInt32[Array, "feistel_rounds"]
    rows: int = struct.field(pytree_node=False)

    def deal(self, key: Array, step: Array) -> tuple[Array, None]:
        passes, dealt = jnp.divmod(step.astype(jnp.uint32), self.rows)
        words = _mix(self.words + passes)
        side = math.isqrt(self.rows - 1) + 1

        def permute(index: Array) -> Array:
            left, right = jnp.divmod(index, side)
            for at in range(_FEISTEL_ROUNDS):
                left, right = right, (left + (_mix(right ^ words[at]) >> 1)) % side
            return left * side + right

        # This permutes a square that holds the rows. Walking on from a cell past them leads back to a row.
        row = jax.lax.while_loop(lambda index: index >= self.rows, permute, permute(dealt))
        return row.astype(jnp.int32), None

    def after(self, move: None) -> "Cipher":
        return self


Shuffle = Deck | Cipher


def shuffle(key: Array, rows: int) -> Shuffle:
    if rows <= _MAX_DECK:
        return Deck(jnp.arange(rows, dtype=jnp.int32))
    return Cipher(jax.random.bits(key, (_FEISTEL_ROUNDS,), jnp.uint32), rows)


def _mix(word: Array) -> Array:
    """MurmurHash3's finaliser, in which each bit changes all the others."""
    word = (word ^ (word >> 16)) * jnp.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * jnp.uint32(0xC2B2AE35)
    return word ^ (word >> 16)
