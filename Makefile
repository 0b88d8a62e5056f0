PYTHON ?= python3

.PHONY: demo test lint benchmarks

demo: .venv-demo/installed
	.venv-demo/bin/churnlens demo

test: .venv/installed
	.venv/bin/pytest -n auto --dist loadfile

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

benchmarks: .venv/installed
	.venv/bin/pip install --quiet --editable '.[benchmarks]'
	.venv/bin/python -m benchmarks $(ONLY)

.venv-demo/installed: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable '.[test,lint]'
	touch $@
