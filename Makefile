PYTHON ?= python3
BIN := .venv/bin

.PHONY: run demo test bench soak lint constraints

run: .venv/.run
	$(BIN)/tidings serve $(if $(CONFIG),--config $(CONFIG))

demo: .venv/.run
	$(BIN)/tidings demo

test: .venv/.dev
	$(BIN)/python -m compileall -q daemon benchmarks
	$(BIN)/pytest -n 4 --dist worksteal $(ARGS)

bench: .venv/.dev
	$(BIN)/python -m benchmarks $(ARGS)

soak: .venv/.dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Pins whatever is installed in .venv.
constraints:
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	touch $@ .venv/.run
