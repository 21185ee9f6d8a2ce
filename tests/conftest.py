import gc
import os

import hypothesis
import jax
import pytest

hypothesis.settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
hypothesis.settings.load_profile("quick")

# The library must not rely on implicit broadcasting between ranks.
jax.config.update("jax_numpy_rank_promotion", "raise")

# Compiling is most of the tests' time. It takes a third as long without LLVM's optimisations, and a third of
# that with this XLA's older code generator. Subprocesses inherit both settings.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
_XLA_FLAGS = "--xla_cpu_parallel_codegen_split_count=1"
if jax.__version_info__ < (0, 11):
    _XLA_FLAGS += " --xla_cpu_use_fusion_emitters=false"
os.environ.setdefault("XLA_FLAGS", _XLA_FLAGS)
os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"  # keeps the command out of the home folder
gc.set_threshold(200_000)  # tracing makes many objects and few cycles


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process runs all of a file in a subfolder, because its tests share compiled programs."""
    for item in items:
        if not item.get_closest_marker("xdist_group") and item.path.parent != item.config.rootpath / "tests":
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}/{item.path.stem}"))


@pytest.fixture(autouse=True)
def _optimise_if_marked(request):
    jax.config.update("jax_disable_most_optimizations", "optimised" not in request.keywords)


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
