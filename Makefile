# Everything here sets itself up in .venv and needs no root.
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test lint bench fuzz llvm

demo: llvm
	cd examples && "$(BIN)/hotpave" optimize

test: .venv/dev llvm
	"$(BIN)/pytest" -n auto --dist loadfile $(ARGS)

lint: .venv/dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" --strict src
	"$(BIN)/lint-imports"

bench: llvm
	"$(BIN)/python" -m benchmarks $(ARGS)

fuzz: .venv/dev llvm
	PYTHONPATH=tests "$(BIN)/python" -m fuzz $(ARGS)

llvm: .venv/installed
	"$(BIN)/hotpave" setup

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/dev: .venv/installed
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@
