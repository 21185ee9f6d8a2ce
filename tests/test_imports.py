"""Imports run one way, as docs/extending.md describes."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parent.parent / "mlr_jax"
# A package may import these, and whatever they may import.
BUILDS_ON = {
    "core": [],
    "kernels": ["core"],
    "models": ["kernels"],
    "preferences": ["models"],
    "transitions": ["models"],
    "agents": ["preferences", "transitions"],
    "rlhf": ["preferences"],
    "envs": ["kernels"],
    "sweep": ["kernels"],
    "report": ["sweep"],
    "experiments": ["report", "agents"],
    "api": ["experiments", "envs", "rlhf"],
    "cli": ["api"],
}


def allowed(package):
    return {package}.union(*map(allowed, BUILDS_ON[package]))


def imported_by(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'mlr_jax' if node.level else node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    "part",
    [path for path in sorted(PACKAGE.iterdir()) if path.stem[0] != "_" and path.name != "py.typed"],
    ids=lambda path: path.stem,
)
def test_a_package_imports_only_those_below_it(part):
    for file in part.rglob("*.py") if part.is_dir() else [part]:
        used = {f"{name}.".split(".")[1] for name in imported_by(file) if name.split(".")[0] == "mlr_jax"}
        assert used <= allowed(part.stem), file


def test_help_loads_no_jax_and_the_library_loads_nothing_heavy_and_sets_nothing():
    script = """
import sys
from mlr_jax.cli.main import main
assert main(["run", "--help"]) == 0
assert "jax" not in sys.modules
import jax
before = dict(jax.config.values)
from mlr_jax import *
assert LinUCB() and not {"pandas", "matplotlib", "optax", "orbax", "pyarrow"} & set(sys.modules)
assert before.items() <= jax.config.values.items()
jax.config.update("jax_num_cpu_devices", 3)  # refused once JAX has started
"""
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
