PYTHON ?= python3

# DVC runs its stages with whichever `python` it finds.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

.PHONY: run test lint

run: .venv/installed
	.venv/bin/dvc repro
	@echo
	@cat reports/tables/summary.md
	@echo
	@echo "The claims, tables and figures: reports/index.html"

# Much of the time goes into starting stages, which uses one core. So run two tests at once.
test: .venv/installed
	OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadgroup

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --requirement requirements.txt --editable .
	touch $@
