"""The text of `mlr-jax list`."""

import dataclasses
import inspect
import textwrap

import flax.linen as nn

from mlr_jax.core.agent import Agent
from mlr_jax.core.environment import Environment
from mlr_jax.core.expressions import arguments_of, look_up, to_expression
from mlr_jax.core.model import Model
from mlr_jax.core.registry import CLASSES
from mlr_jax.envs.episodic.adversaries import Adversary
from mlr_jax.transitions.protocol import TransitionModel


def describe_all() -> str:
    lines = []
    for title, kind in (
        ("Agents", Agent),
        ("Models", (Model, TransitionModel)),
        ("Networks", nn.Module),
        ("Environments", Environment),
        ("Adversaries", Adversary),
    ):
        lines.append(f"{title}:")
        for name, cls in sorted(CLASSES.items()):
            if issubclass(cls, kind):
                summary = (inspect.getdoc(cls) or "").split("\n")[0]
                lines += [textwrap.indent(_signature(name), "  "), f"      {summary}"]
        lines.append("")
    return "\n".join([*lines, "`mlr-jax list NAME` explains the arguments."])


def describe_one(name: str) -> str:
    documentation = inspect.getdoc(look_up(name))
    return f"{_signature(name)}\n\n{documentation}"


def _signature(name: str) -> str:
    arguments = [
        field.name if field.default is dataclasses.MISSING else f"{field.name}={to_expression(field.default)}"
        for field in arguments_of(CLASSES[name])
    ]
    return textwrap.fill(
        f"{name}({', '.join(arguments)})",
        100,
        subsequent_indent=" " * (len(name) + 1),
        break_on_hyphens=False,
    )
