# Each target makes the virtual environment it needs, and remakes it when pyproject.toml changes.
PYTHON ?= python3

.PHONY: demo test lint

demo: .venv/installed
	.venv/bin/sonowatch demo $(ARGS)

test: .venv-dev/installed
	.venv-dev/bin/pytest $(ARGS)

lint: .venv-dev/installed
	.venv-dev/bin/ruff check
	.venv-dev/bin/ruff format --check
	.venv-dev/bin/mypy
	.venv-dev/bin/lint-imports

.venv-dev/installed: EXTRAS = [dev]
.venv/installed .venv-dev/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --disable-pip-version-check --editable ".$(EXTRAS)"
	touch $@
