"""Which of a program's values are laned, and whether the program runs faster in lanes."""

import math
from collections.abc import Sequence
from typing import Any

from jax.extend.core import Literal

from mlr_jax.sweep.lanes.rules import ELEMENTWISE, RULES

# A library's product wins once a matrix in all the lanes outgrows the cache, or two matrices' rows are long.
_LARGEST_MATRIX, _LONGEST_SUM, _LONGEST_SUM_OF_MATRICES = 1400, 80, 24
# These have rules outside `RULES`, or cost little as `jax.vmap` maps them.
_OTHERS = {"optimization_barrier", "dynamic_slice", "gather", "pad", "cumsum", "cummax"}


class _Unsuited(Exception):
    pass


def suits(jaxpr: Any, laned: Sequence[bool]) -> bool:
    """Whether the program runs faster in lanes, given which of its arguments are laned."""
    try:
        _follow(jaxpr, laned)
    except _Unsuited:
        return False
    return True


def callee(eqn: Any) -> tuple[Any, slice] | None:
    """The program that a `jit`, or a `platform_dependent` on a CPU, calls, and the operands that it gets."""
    if eqn.primitive.name == "jit":
        return eqn.params["jaxpr"], slice(None)
    for at, platforms in enumerate(eqn.params.get("branches_platforms") or ()):
        if platforms is None or "cpu" in platforms:
            return eqn.params["branches"][at], slice(1, None)
    return None


def loop_parts(eqn: Any) -> tuple[slice, slice, slice]:
    """Where a `while` has its test's constants, its body's, and its carry."""
    first, second = eqn.params["cond_nconsts"], eqn.params["body_nconsts"]
    return slice(first), slice(first, first + second), slice(first + second, None)


def laned_carry(eqn: Any, laned: Sequence[bool]) -> list[bool]:
    """The parts of a `while`'s carry that are laned at any turn."""
    test, body, carry = (list(laned[part]) for part in loop_parts(eqn))
    before = None
    while carry != before:
        after = _follow(eqn.params["body_jaxpr"].jaxpr, body + carry)
        before, carry = carry, list(map(any, zip(carry, after, strict=True)))
    if any(_follow(eqn.params["cond_jaxpr"].jaxpr, test + carry)):
        raise _Unsuited
    return carry


def _follow(jaxpr: Any, laned: Sequence[bool]) -> list[bool]:
    known = {variable for variable, mark in zip(jaxpr.invars, laned, strict=True) if mark}

    def marks_of(atoms: Sequence[Any]) -> list[bool]:
        return [not isinstance(atom, Literal) and atom in known for atom in atoms]

    for eqn in jaxpr.eqns:
        if any(marks := marks_of(eqn.invars)):
            known.update(each for each, mark in zip(eqn.outvars, _results(eqn, marks), strict=True) if mark)
    return marks_of(jaxpr.outvars)


def _results(eqn: Any, laned: list[bool]) -> list[bool]:
    if called := callee(eqn):
        return _follow(called[0].jaxpr, laned[called[1]])
    if eqn.primitive.name == "while":
        return laned_carry(eqn, laned)
    if not _is_fast(eqn, laned):
        raise _Unsuited
    return [True] * len(eqn.outvars)


def _is_fast(eqn: Any, laned: list[bool]) -> bool:
    name = eqn.primitive.name
    if name == "scatter":
        return not laned[1]
    if name != "concatenate" and any(each.aval.size == 0 for each in eqn.invars):
        return False
    if name == "bitcast_convert_type":
        return eqn.invars[0].aval.shape == eqn.outvars[0].aval.shape
    if name == "dot_general":
        # A library sums half-precision products in float32.
        return eqn.outvars[0].aval.dtype.itemsize >= 4 and _is_small_product(eqn)
    return name in ELEMENTWISE or name in RULES or name in _OTHERS or name.startswith("random_")


def _is_small_product(eqn: Any) -> bool:
    left, right = (each.aval for each in eqn.invars)
    length, batch = (
        math.prod(left.shape[axis] for axis in axes[0]) for axes in eqn.params["dimension_numbers"]
    )
    smaller, larger = sorted((left.size // batch, right.size // batch))
    return larger <= _LARGEST_MATRIX and length <= (
        _LONGEST_SUM if smaller == length else _LONGEST_SUM_OF_MATRICES
    )
