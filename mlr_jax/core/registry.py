"""Names for classes, so that expressions and the command line can refer to them."""

from collections.abc import Callable
from typing import Any, TypeVar

from mlr_jax.core.errors import InputError

Class = TypeVar("Class", bound=type)

CLASSES: dict[str, type] = {}


def register(cls: Class, name: str | None = None) -> Class:
    """Let expressions use an agent, model or environment, by default under its class's name.

    It works as a decorator. A class that is defined again, as in a notebook, replaces the old one.
    """
    name = name or cls.__name__
    taken = CLASSES.get(name, cls)
    if (taken.__module__, taken.__qualname__) != (cls.__module__, cls.__qualname__):
        raise InputError(f"the name {name} already belongs to {taken.__module__}.{taken.__qualname__}")
    CLASSES[name] = cls
    return cls


def register_as(name: str) -> Callable[[Class], Class]:
    """Register the class behind a preset under the preset's spelling, such as "UCBMLR.paper"."""
    return lambda cls: register(cls, name)


def name_of(instance: Any) -> str:
    own = type(instance)
    # A class that is not registered must not be mistaken for one that is.
    fallback = f"{own.__module__}.{own.__name__}" if own.__name__ in CLASSES else own.__name__
    return next((name for name, cls in CLASSES.items() if cls is own), fallback)
