PYTHON ?= python3

# DVC runs its stages with whichever `python` it finds.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test lint

run: .venv/installed
	.venv/bin/dvc repro
	@echo
	@cat reports/tables/results.md

test: .venv/installed
	.venv/bin/pytest

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --requirement requirements.txt --editable .
	touch $@
