"""The text of `mlr-jax list`."""

import dataclasses
import inspect
import textwrap
from typing import Any

import flax.linen as nn

from mlr_jax.core.agent import Agent
from mlr_jax.core.environment import Environment
from mlr_jax.core.expressions import arguments_of, look_up, to_expression
from mlr_jax.core.model import Model
from mlr_jax.core.registry import CLASSES
from mlr_jax.envs.episodic.adversaries import Adversary
from mlr_jax.transitions.protocol import TransitionModel

KINDS: dict[str, Any] = {
    "Agents": Agent,
    "Models": (Model, TransitionModel),
    "Networks": nn.Module,
    "Environments": Environment,
    "Adversaries": Adversary,
}


def describe_all() -> str:
    lines = []
    for title, kind in KINDS.items():
        lines.append(f"{title}:")
        for name, cls in sorted(CLASSES.items()):
            if issubclass(cls, kind):
                summary = (inspect.getdoc(cls) or "").split("\n")[0]
                lines += [textwrap.indent(signature_of(name), "  "), f"      {summary}"]
        lines.append("")
    return "\n".join([*lines, "`mlr-jax list NAME` explains the arguments."])


def describe_one(name: str) -> str:
    documentation = inspect.getdoc(look_up(name))
    return f"{signature_of(name)}\n\n{documentation}"


def signature_of(name: str) -> str:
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
