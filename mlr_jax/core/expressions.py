"""Agents and environments as text, spelled as in Python. Text is parsed and never evaluated."""

import ast
import dataclasses
import difflib
import inspect
import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from mlr_jax.core.errors import InputError
from mlr_jax.core.registry import CLASSES, name_of

MAX_GRID_POINTS = 10_000


def grid(base: Any, **values: Iterable[Any]) -> list[Any]:
    """Copies of an agent, model or environment with every combination of the values; the last varies fastest.

    >>> grid(LinUCB(), bonus=[0.2, 0.5], ridge=[0.01, 1])
    """
    if isinstance(base, type):
        raise InputError(f"grid needs an instance; call the class, as in {base.__name__}()")
    check_names(name_of(base), values, [field.name for field in arguments_of(base)])
    for name, options in values.items():
        if isinstance(options, str) or not isinstance(options, Iterable):
            raise InputError(f"grid needs a list of values for {name}, got {options!r}")
    points = _product([list(options) for options in values.values()])
    return [dataclasses.replace(base, **dict(zip(values, point, strict=True))) for point in points]


def arguments_of(config: Any) -> list[dataclasses.Field[Any]]:
    return [
        field
        for field in dataclasses.fields(config)
        if field.init and not _is_flax_plumbing(config, field.name)
    ]


def _is_flax_plumbing(config: Any, name: str) -> bool:
    return name in ("parent", "name") and hasattr(config, "bind")


def to_expression(value: Any, always: Collection[str] = (), *, full: bool = False) -> str:
    """Text that rebuilds the value. Defaults are left out unless named in `always`, or `full` is set."""
    if not dataclasses.is_dataclass(value):
        if getattr(value, "ndim", 0) > 0:
            return f"<array {'x'.join(map(str, value.shape))}>"
        text = getattr(value, "__qualname__", None) or repr(value)
        return f"<{type(value).__name__}>" if " at 0x" in text else text
    shown = []
    for field in arguments_of(value):
        argument = getattr(value, field.name)
        is_default = to_expression(argument, full=True) == to_expression(field.default, full=True)
        if full or field.name in always or not is_default:
            shown.append(f"{field.name}={to_expression(argument, full=full)}")
    return f"{name_of(value)}({', '.join(shown)})"


def to_expressions(configs: Sequence[Any]) -> list[str]:
    """An expression for each, which also shows the arguments that differ among those of its class."""
    seen: dict[tuple[type, str], set[str]] = {}
    for config in configs:
        for field in arguments_of(config):
            seen.setdefault((type(config), field.name), set()).add(to_expression(getattr(config, field.name)))
    varying = [key for key, values in seen.items() if len(values) > 1]
    texts = [
        to_expression(config, [name for cls, name in varying if cls is type(config)]) for config in configs
    ]
    # Objects that differ only in arrays or functions read alike, and a table must not merge them.
    counts = Counter(texts)
    return [f"{text}  # {at}" if counts[text] > 1 else text for at, text in enumerate(texts)]


def parse(text: str) -> list[Any]:
    """The objects that an expression names. A list of values is a grid, so there may be several."""
    try:
        tree = ast.parse(text.strip(), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"cannot read {text[:80]!r}: {getattr(error, 'msg', error)}") from None
    if isinstance(tree, ast.Name | ast.Attribute):
        tree = ast.Call(tree, [], [])
    return _values(tree)


def look_up(name: str) -> type:
    if name not in CLASSES:
        raise InputError(
            f"unknown name {name[:80]}{_suggest(name, CLASSES)}; `mlr-jax list` shows what exists"
        )
    return CLASSES[name]


def _values(node: ast.expr) -> list[Any]:
    if isinstance(node, ast.List):
        return [value for item in node.elts for value in _values(item)]
    if isinstance(node, ast.Call):
        return _construct(node)
    try:
        return [ast.literal_eval(node)]
    except (ValueError, TypeError):
        raise InputError(
            f"{ast.unparse(node)[:80]} is not a literal or a call of a registered class; text needs quotes"
        ) from None


def _construct(call: ast.Call) -> list[Any]:
    name = ast.unparse(call.func)
    signature = inspect.signature(look_up(name))
    keywords = {keyword.arg or "**": keyword.value for keyword in call.keywords}
    if len(keywords) < len(call.keywords):
        raise InputError(f"{name}: an argument is given twice")
    check_names(name, keywords, [field.name for field in arguments_of(CLASSES[name])])
    try:
        nodes = signature.bind(*call.args, **keywords).arguments
    except TypeError as error:
        raise InputError(f"{name}: {error}") from None
    # A grid varies in the order in which it was written.
    names = [argument for argument in nodes if argument not in keywords] + list(keywords)
    points = _product([_values(nodes[argument]) for argument in names])
    return [CLASSES[name](**dict(zip(names, point, strict=True))) for point in points]


def _product(options: list[list[Any]]) -> Iterable[tuple[Any, ...]]:
    count = math.prod(map(len, options))
    if not 0 < count <= MAX_GRID_POINTS:
        raise InputError(f"a grid must have from 1 to {MAX_GRID_POINTS:,} points, got {count:,}")
    return itertools.product(*options)


def check_names(owner: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            takes = ", ".join(known) or "none"
            raise InputError(f"{owner} has no argument {name}{_suggest(name, known)}; it takes {takes}")


def _suggest(name: str, known: Iterable[str]) -> str:
    by_lower_case = {option.lower(): option for option in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" (did you mean {by_lower_case[close[0]]}?)" if close else ""
