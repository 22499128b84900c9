PYTHON ?= python$(shell cat .python-version)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: repro test lint settings

repro: .venv/installed
	.venv/bin/dvc repro

test: lint
	.venv/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports

settings: .venv/installed
	.venv/bin/python -m reid.settings.manual

.venv/installed: pyproject.toml constraints.txt
	test -d .venv || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
