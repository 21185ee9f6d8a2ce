"""Writes docs/api.md from the docstrings: `python -m docs.write_api`."""

import dataclasses
import inspect
import textwrap
from pathlib import Path
from typing import Any

import mlr_jax.api as mlr
from mlr_jax.cli.catalogue import KINDS, signature_of
from mlr_jax.core.registry import CLASSES

PAGE = Path(__file__).with_name("api.md")


def reference() -> str:
    public = {name: getattr(mlr, name) for name in mlr.__all__ if name != "kernels"}
    registered = {name: cls for name, cls in CLASSES.items() if cls.__module__.startswith("mlr_jax.")}
    sections: dict[str, dict[str, Any]] = {
        "Functions": {name: each for name, each in public.items() if inspect.isfunction(each)}
    }
    for title, kind in KINDS.items():
        sections[title] = {name: cls for name, cls in registered.items() if issubclass(cls, kind)}
    listed = {name for section in sections.values() for name in section}
    sections["Other classes"] = {name: each for name, each in public.items() if name not in listed}
    kernels = {f"kernels.{name}": getattr(mlr.kernels, name) for name in mlr.kernels.__all__}
    sections["Kernels"] = {name: each for name, each in kernels.items() if inspect.isfunction(each)}

    lines = [
        "# API reference",
        "Every public name of `mlr_jax`. `make docs` writes this page from the docstrings.",
    ]
    for title, section in sections.items():
        lines.append(f"## {title}")
        for name, each in sorted(section.items()):
            head = signature_of(name) if name in registered else _signature(name, each)
            parts = [head, _own_text(each), *_members(each, title == "Other classes")]
            lines += [f"### {name}", "```text\n" + "\n\n".join(filter(None, parts)) + "\n```"]
    return "\n\n".join(lines) + "\n"


def _own_text(value: Any) -> str:
    text = inspect.cleandoc(value.__doc__ or "")
    # A dataclass with no docstring is given its signature as one.
    return "" if text.startswith(f"{getattr(value, '__name__', '')}(") else text


def _signature(name: str, value: Any) -> str:
    if not (inspect.isfunction(value) or dataclasses.is_dataclass(value) or hasattr(value, "_fields")):
        return name
    arguments = [
        "**" * (each.kind is each.VAR_KEYWORD) + each.name + _default(each)
        for each in inspect.signature(value).parameters.values()
        if each.name != "self"
    ]
    return textwrap.fill(f"{name}({', '.join(arguments)})", 100, subsequent_indent="    ")


def _default(parameter: inspect.Parameter) -> str:
    value = parameter.default
    if value is parameter.empty:
        return ""
    is_plain = (
        value is None or isinstance(value, int | float | str | tuple) or dataclasses.is_dataclass(value)
    )
    return f"={mlr.to_expression(value)}" if is_plain else "=..."


def _members(cls: Any, wanted: bool) -> list[str]:
    members = vars(cls).items() if wanted else ()
    return [
        _signature(f".{name}", getattr(cls, name))
        + "\n"
        + textwrap.indent(_own_text(getattr(cls, name)), "    ")
        for name, member in members
        if (inspect.isfunction(member) or isinstance(member, classmethod | property))
        and not name.startswith("_")
        and name != "replace"
        and getattr(cls, name).__doc__
    ]


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
