import os

import hypothesis
import jax
import pytest

hypothesis.settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")

# The library must not rely on implicit broadcasting between ranks.
jax.config.update("jax_numpy_rank_promotion", "raise")

# Compiling is most of the tests' time, and this XLA's older code generator is three times as fast at it.
if jax.__version_info__ < (0, 11):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")


@pytest.fixture(scope="module", autouse=True)
def _free_compiled_programs():
    yield
    jax.clear_caches()


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield


@pytest.fixture(params=["float32", "float64"])
def dtype(request):
    """Runs the test with x64 off and on."""
    with jax.enable_x64(request.param == "float64"):
        yield request.param


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def compilations():
    """A list that gains an entry whenever JAX compiles anything."""
    seen = []

    def listen(event, seconds, **details):
        if event == "/jax/core/compile/backend_compile_duration":
            seen.append(details)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)
