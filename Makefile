PYTHON ?= python3
BIN = .venv/bin

.PHONY: demo test lint pytest test-oldest bench

demo: .venv/installed
	$(BIN)/sortal demo

test: .venv/installed
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without cached bytecode, each process that a test starts would compile torch again.
pytest: .venv/installed
	OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadfile --no-loadscope-reorder

# The tests, on the lowest version of each dependency that pyproject.toml allows. Not part of CI.
test-oldest: .venv/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-oldest
	$(BIN)/uv pip install --quiet --python .venv-oldest --resolution lowest-direct \
		--editable ".[onnx,ray]" --group test
	$(MAKE) --no-print-directory pytest BIN=.venv-oldest/bin

bench: .venv/installed
	$(if $(DATA),,$(error Name the data folder: make bench DATA=folder))
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable ".[bench]"
	$(BIN)/python benchmarks/clustering.py --data "$(DATA)"

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --requirement requirements-dev.txt --editable .
	touch $@
