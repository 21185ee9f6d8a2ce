"""The base of agents, models, environments and specs: frozen dataclasses that are pytrees.

Real-valued fields are leaves, so changing one does not recompile. Sizes and modes are static.
"""

import dataclasses
import functools
import math
import numbers
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Self, dataclass_transform

import jax
import numpy as np
from flax import serialization

from mlr_jax.core.errors import InputError
from mlr_jax.core.numerics import is_traced

MISSING: Any = dataclasses.MISSING
INT32_MAX = 2**31 - 1


@dataclass_transform(frozen_default=True)
class Config:
    """Subclass this, and declare fields with `real`, `size`, `flag`, `choice`, `part` or `static`."""

    if TYPE_CHECKING:
        __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        _register_pytree(cls)
        serialization.register_serialization_state(cls, _to_state_dict, _from_state_dict)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if "accept" not in field.metadata:
                continue
            value = getattr(self, field.name)
            if is_traced(value) or (value is None and field.metadata["optional"]):
                continue
            try:
                object.__setattr__(self, field.name, field.metadata["accept"](value))
            except InputError as error:
                is_grid = (
                    isinstance(value, list) and not any(map(callable, value)) and not field.metadata["array"]
                )
                hint = "; use mlr.grid to try several values" if is_grid else ""
                raise InputError(f"{type(self).__name__}: {field.name} {error}{hint}") from None

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)


def _register_pytree(cls: type[Config]) -> None:
    fields = dataclasses.fields(cls)
    leaves = [field.name for field in fields if field.metadata.get("pytree_node", True)]
    fixed = [field.name for field in fields if field.name not in leaves]

    def flatten(config: Config) -> tuple[list[Any], tuple[Any, ...]]:
        values = config.__dict__
        return [values[name] for name in leaves], tuple([values[name] for name in fixed])

    def flatten_with_keys(config: Config) -> tuple[list[Any], tuple[Any, ...]]:
        children, constants = flatten(config)
        return list(zip(map(jax.tree_util.GetAttrKey, leaves), children, strict=True)), constants

    def unflatten(constants: tuple[Any, ...], children: Any) -> Config:
        # JAX rebuilds trees from placeholders and axis numbers, so this skips the constructor's checks.
        config = object.__new__(cls)
        config.__dict__.update(zip(leaves + fixed, (*children, *constants), strict=True))
        return config

    # Every call of a step function flattens its arguments. A Config is frozen, so it does that once.
    cached = functools.cached_property(flatten)
    cached.__set_name__(cls, "_flattened")
    cls._flattened = cached  # type: ignore[attr-defined]
    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, attrgetter("_flattened"))


def _to_state_dict(config: Config) -> dict[str, Any]:
    return serialization.to_state_dict(jax.tree.leaves(config))


def _from_state_dict(template: Config, stored: dict[str, Any]) -> Config:
    leaves, structure = jax.tree.flatten(template)
    return jax.tree.unflatten(structure, serialization.from_state_dict(leaves, stored))


def checked(
    default: Any, accept: Callable[[Any], Any], *, leaf: bool, optional: bool = False, array: bool = False
) -> Any:
    """A field whose concrete values pass through `accept`, which raises InputError on a bad one.

    It may also be None if it is `optional`, or if that is its default. An `array` may come as a list.
    """
    metadata = {
        "pytree_node": leaf,
        "accept": accept,
        "optional": optional or default is None,
        "array": array,
    }
    return dataclasses.field(default=default, metadata=metadata)


def as_number(value: Any) -> float:
    if isinstance(value, np.ndarray | jax.Array) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise InputError(f"must be a number, got {_brief(value)}")
    return float(value)


def as_count(value: Any, at_least: int, at_most: int = INT32_MAX, name: str = "") -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, got {_brief(value)}".strip())
    if not at_least <= int(value) <= at_most:
        raise InputError(f"{name} must be from {at_least} to {at_most:,}, got {value}".strip())
    return int(value)


def real(
    default: Any = MISSING,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    at_most: float = math.inf,
    below: float = math.inf,
    leaf: bool = True,
    optional: bool = False,
) -> Any:
    """A finite number. Set `leaf=False` only if array sizes depend on it."""

    def accept(value: Any) -> float:
        number = as_number(value)
        limits = np.finfo(np.float32)
        if number != 0 and not float(limits.tiny) <= abs(number) <= float(limits.max):
            raise InputError(f"must be finite and within float32's range, got {number}")
        for holds, wanted in (
            (number > above, f"greater than {above:g}"),
            (number >= at_least, f"at least {at_least:g}"),
            (number <= at_most, f"at most {at_most:g}"),
            (number < below, f"less than {below:g}"),
        ):
            if not holds:
                raise InputError(f"must be {wanted}, got {number:g}")
        return number

    return checked(default, accept, leaf=leaf, optional=optional)


def size(
    default: Any = MISSING, *, at_least: int = 1, at_most: int = INT32_MAX, optional: bool = False
) -> Any:
    """A static whole number."""
    return checked(default, lambda value: as_count(value, at_least, at_most), leaf=False, optional=optional)


def choice(default: Any, *options: Any) -> Any:
    """A static value that is the default or one of the other options."""
    allowed = (default, *options)

    def accept(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if not any(type(value) is type(option) and value == option for option in allowed):
            raise InputError(f"must be one of {', '.join(map(repr, allowed))}, got {_brief(value)}")
        return value

    return checked(default, accept, leaf=False)


def flag(default: bool) -> Any:
    """A static True or False."""
    return choice(default, not default)


def part(kind: type, default: Any = MISSING) -> Any:
    """Another Config held inside this one, such as an agent's model."""

    def accept(value: Any) -> Any:
        if not isinstance(value, kind):
            raise InputError(f"must be a {kind.__name__}, got {_brief(value)}")
        return value

    return checked(default, accept, leaf=True)


class Retraced(functools.partial):
    """A user's function that equals no other, so that JAX traces it anew.

    JAX would otherwise reuse a program with the values that the function's globals had last time.
    """

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Retraced":
        return functools.update_wrapper(cls(function), function, updated=())  # type: ignore[return-value]


def function(default: Any = MISSING) -> Any:
    """A static function that JAX can trace. Each new owner compiles again, but its copies do not."""

    def accept(value: Any) -> Any:
        if not callable(value):
            raise InputError(f"must be a function, got {_brief(value)}")
        return value if value is default or isinstance(value, Retraced) else Retraced.of(value)

    return checked(default, accept, leaf=False)


def static(default: Any = MISSING, **options: Any) -> Any:
    """Any hashable value that is fixed at compile time."""
    return dataclasses.field(default=default, metadata={"pytree_node": False}, **options)


def _brief(value: Any) -> str:
    return " ".join(repr(value).split())[:60]
