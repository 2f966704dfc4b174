PYTHON ?= python3
BIN := .venv/bin
INSTALL := -m pip install --quiet --constraint constraints.txt

# Idle BLAS threads spin, and take the cores from the tests beside them.
test quick: export OPENBLAS_NUM_THREADS = 1

.PHONY: demo test quick lint kafka test-llm chaos bench simulate generated

demo: .venv/games  ## Real self-play into the embedded evaluator
	$(BIN)/gh-stream demo $(ARGS)

test: lint  ## All checks. A missing service skips its tests, and fails them under CI=true
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

quick: lint  ## The tests that start no service and no other process, in about a minute
	$(BIN)/pytest --numprocesses 2 --quick --quiet $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

kafka:  ## A broker on 127.0.0.1:9092. Needs Java 17 and Maven
	$(PYTHON) scripts/kafka.py $(ARGS)

test-llm: .venv/dev  ## Every judge tier on a real llama.cpp server. Needs micromamba
	scripts/llama.sh
	CI=true $(BIN)/pytest tests/judging/test_llama.py

chaos: .venv/dev  ## 200 faults over 2 million steps on three brokers, then 25 kills of `serve`
	$(BIN)/python -m tests.support.chaos $(ARGS)
	GH_STREAM_TEST_KILLS=25 $(BIN)/pytest tests/runtime/embedded/test_crashes.py

bench: .venv/dev build/peers/installed  ## Speed beside its peers, into build/bench.json
	$(BIN)/python -m benchmarks.speed $(ARGS)

simulate: .venv/dev  ## The simulations behind docs/statistics.md
	$(BIN)/python -m benchmarks.statistics.simulate $(ARGS)

generated: .venv/dev  ## Schemas and dashboards, from their sources
	$(BIN)/python scripts/schemas.py
	$(BIN)/python deploy/grafana/generate.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/games .venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a minute or two the first time" >&2
	$(BIN)/python $(INSTALL) --editable '.[$(@F)]'
	touch $@

build/peers/installed: benchmarks/speed/peers/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --requirement $<
	touch $@
