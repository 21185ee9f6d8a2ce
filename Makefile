PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench docs check-install

demo: .venv/.has-core
	$(BIN)/mlr-jax run --env 'LinearBandit(noise=0.025, fixed_arms=True)' \
		--agent 'AdaptiveUCB()' --agent 'UCBMLR()' --agent 'LinUCB(bonus=[0.5, 1.0])' --agent 'LinTS()' \
		--rounds 10000 --seeds 256 --out results/demo-$$(date +%Y%m%d-%H%M%S)

# Many tests start a process, whose imports take twice as long without bytecode.
test: .venv/.has-test
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest -q -n auto --dist loadgroup

lint: .venv/.has-lint .venv/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/.has-bench
	$(BIN)/python -m benchmarks speed

docs: .venv/.has-test
	$(BIN)/python -m docs.write_api

# The wheel must work away from the checkout. It borrows only its dependencies from .venv.
check-install: .venv/.has-test
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/python -m pip install --quiet --no-deps --target "$$scratch/site" . && cd "$$scratch" && \
	test -f site/mlr_jax/py.typed && PYTHONPATH=site XDG_CACHE_HOME=$$scratch site/bin/mlr-jax run \
		--env 'LinearBandit()' --agent 'Uniform()' --rounds 10 --out out

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.has-core: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[$*]'
	touch $@
