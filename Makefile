PYTHON ?= python3

# DVC runs its stages with whichever `python` it finds.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

# Much of the time goes into starting stages, which uses one core. So run two tests at once.
PYTEST = OMP_NUM_THREADS=1 .venv/bin/pytest --numprocesses 2 --dist loadgroup

.PHONY: run test test-all lint

run: .venv/installed
	.venv/bin/rlcap repro
	@echo
	@cat reports/tables/summary.md
	@echo
	@echo "The claims, tables and figures: reports/index.html"

test: .venv/installed
	$(PYTEST) -m "not slow"

test-all: .venv/installed
	$(PYTEST)

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
ifdef TORCH_INDEX
	.venv/bin/pip install --index-url $(TORCH_INDEX) --no-deps --constraint requirements.txt torch torchvision
endif
	.venv/bin/pip install --requirement requirements.txt --editable .
	touch $@
