"""Running one seed's program in lanes."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Literal

from mlr_jax.sweep.lanes.analysis import callee, laned_carry, loop_parts
from mlr_jax.sweep.lanes.rules import ELEMENTWISE, RULES, SPELLED_OUT, bind, scatter_alike, select_slice

# XLA repeats the work behind a value for each entry that it is broadcast to, unless a barrier stores it.
_REPEATABLE_WORK = 8


def in_lanes(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same as `jax.vmap(function)` on a CPU, up to the order of sums. It must be one that `suits`."""

    def mapped(*stacks: Any) -> Any:
        leaves = jax.tree.leaves(stacks)
        traced, shapes = jax.make_jaxpr(function, return_shape=True)(*jax.tree.map(lambda x: x[0], stacks))
        lanes = _Lanes(len(leaves[0]))
        results = lanes.run(traced, [_Laned(jnp.moveaxis(leaf, 0, -1)) for leaf in leaves])
        return jax.tree.unflatten(
            jax.tree.structure(shapes), [jnp.moveaxis(lanes.spread(x), -1, 0) for x in results]
        )

    return mapped


@dataclasses.dataclass
class _Laned:
    """A value that differs between seeds. `work` counts the operations since it was last stored."""

    array: Array
    work: int = 0


def _is_laned(value: Any) -> bool:
    return isinstance(value, _Laned)


def _bare(value: Any) -> Any:
    return value.array if _is_laned(value) else value


def _marked(arrays: Sequence[Any], laned: Sequence[bool]) -> list[Any]:
    return [_Laned(array) if is_laned else array for array, is_laned in zip(arrays, laned, strict=True)]


@dataclasses.dataclass(frozen=True)
class _Lanes:
    """Values that all seeds share, such as the clock, stay as they are."""

    width: int

    def run(self, traced: Any, arguments: Sequence[Any]) -> list[Any]:
        jaxpr = traced.jaxpr
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*traced.consts, *arguments], strict=True))

        def read(atoms: Sequence[Any]) -> list[Any]:
            return [atom.val if isinstance(atom, Literal) else values[atom] for atom in atoms]

        for eqn in jaxpr.eqns:
            results = self._apply(eqn, read(eqn.invars))
            values.update(
                zip(eqn.outvars, results if eqn.primitive.multiple_results else [results], strict=True)
            )
        return read(jaxpr.outvars)

    def spread(self, value: Any, shape: tuple[int, ...] | None = None) -> Array:
        """The value in every lane, and broadcast to a seed's `shape` if one is given."""
        own = value.array.shape[:-1] if _is_laned(value) else np.shape(value)
        shape = own if shape is None else shape
        if _is_laned(value) and own == shape:
            return value.array
        axes = [*range(len(own)), len(shape)] if _is_laned(value) else range(len(own))
        return lax.broadcast_in_dim(_bare(value), (*shape, self.width), axes)

    def _apply(self, eqn: Any, operands: list[Any]) -> Any:
        name, laned = eqn.primitive.name, list(map(_is_laned, operands))
        if not any(laned):
            return bind(eqn, *operands)
        if called := callee(eqn):
            return self.run(called[0], operands[called[1]])
        if name == "while":
            return self._loop(eqn, operands)
        if name == "optimization_barrier":
            return _marked(bind(eqn, *map(_bare, operands)), laned)
        if name in ELEMENTWISE or name in RULES:
            return self._by_rule(eqn, operands)
        if name == "dynamic_slice" and (part := self._slice(*operands, **eqn.params)) is not None:
            return part
        if name == "scatter":
            return _Laned(scatter_alike(eqn, self.spread(operands[0]), operands[1], self.spread(operands[2])))
        mapped = jax.vmap(partial(bind, eqn), tuple(-1 if each else None for each in laned), -1)
        return jax.tree.map(_Laned, mapped(*map(_bare, operands)))

    def _by_rule(self, eqn: Any, operands: list[Any]) -> Any:
        name, shape = eqn.primitive.name, eqn.outvars[0].aval.shape
        laned = list(filter(_is_laned, operands))
        for value in laned:
            is_repeated = name == "dot_general" or value.array.size < math.prod(shape) * self.width
            if is_repeated and value.work > _REPEATABLE_WORK:
                value.array, value.work = lax.optimization_barrier(value.array), 0
        work = sum(value.work for value in laned)
        if name in ELEMENTWISE:
            return _Laned(bind(eqn, *(self.spread(value, shape) for value in operands)), work + 1)
        is_stored = name in ("dot_general", "argmax") or name.startswith("reduce_")
        results = RULES[name](eqn, *map(self.spread, operands), **eqn.params)
        return jax.tree.map(lambda array: _Laned(array, 0 if is_stored else work), results)

    def _slice(self, whole: Any, *starts: Any, slice_sizes: Sequence[int]) -> _Laned | None:
        """None if the seeds have their own starts along a long axis, where a gather is faster."""
        part = self.spread(whole)
        cuts = [
            (axis, starts[axis], size) for axis, size in enumerate(slice_sizes) if size < part.shape[axis]
        ]
        if any(_is_laned(start) and part.shape[axis] > SPELLED_OUT for axis, start, _ in cuts):
            return None
        for axis, start, size in cuts:
            if _is_laned(start):
                part = select_slice(part, start.array, size, axis)
            else:
                part = lax.dynamic_slice_in_dim(part, start, size, axis, allow_negative_indices=False)
        return _Laned(part)

    def _loop(self, eqn: Any, operands: list[Any]) -> list[Any]:
        test, body, start = (operands[part] for part in loop_parts(eqn))
        laned = laned_carry(eqn, list(map(_is_laned, operands)))

        def carried(values: list[Any]) -> list[Any]:
            return [self.spread(value) if mark else value for value, mark in zip(values, laned, strict=True)]

        def run(name: str, constants: list[Any], carry: list[Any]) -> list[Any]:
            # Copies, because storing a value inside the loop must not change it outside.
            copies = [_Laned(value.array) if _is_laned(value) else value for value in constants]
            return self.run(eqn.params[name], copies + _marked(carry, laned))

        final = lax.while_loop(
            lambda carry: run("cond_jaxpr", test, carry)[0],
            lambda carry: carried(run("body_jaxpr", body, carry)),
            carried(start),
        )
        return _marked(final, laned)
