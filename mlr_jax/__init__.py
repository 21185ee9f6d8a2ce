"""Fast seed sweeps of variance-adaptive bandit and RL algorithms, in JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mlr_jax.api import *  # noqa: F403
    from mlr_jax.api import __version__ as __version__
else:
    # The public names load at their first use, so that `mlr-jax --help` need not wait for JAX.

    def __getattr__(name: str) -> Any:
        api = import_module("mlr_jax.api")
        if name not in (*api.__all__, "__all__", "__version__"):
            raise AttributeError(f"module 'mlr_jax' has no attribute {name!r}")
        return globals().setdefault(name, getattr(api, name))

    def __dir__() -> list[str]:
        return __getattr__("__all__")
