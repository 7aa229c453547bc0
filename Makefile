PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv/lowest
# More workers than cores, since tests also wait for disks and timers.
PYTEST := pytest -n 4 --dist worksteal

.PHONY: run demo test test-all test-long test-lowest test-installs test-deb test-boot test-container deb compiled bench soak lint constraints

run: .venv/.run
	$(BIN)/tidings serve $(if $(CONFIG),--config $(CONFIG))

demo: .venv/.run
	$(BIN)/tidings demo

# The quick tests, which need no outside program.
test: compiled
	$(BIN)/$(PYTEST) -m 'not slow' $(ARGS)

# Also browsers, PostgreSQL, peers, the soak and the slow tests of the real process.
test-all: compiled
	$(BIN)/$(PYTEST) $(ARGS)

# The delivery state machine and the fuzzing of the parsers, with many random examples.
test-long: compiled
	$(BIN)/$(PYTEST) --hypothesis-profile=long -k 'not brief' tests/queue/test_states.py tests/fuzz $(ARGS)

# The quick tests, with each direct dependency at exactly its lower bound.
test-lowest: $(LOWEST)/.done
	$(LOWEST)/bin/$(PYTEST) -m 'not slow' $(ARGS)

# The Debian packages, into dist/.
deb:
	packaging/build-deb

# Installs, upgrades and removes them in a separate root. It needs root, mmdebstrap and lintian.
test-deb: deb .venv/.dev
	$(BIN)/pytest -n 0 -o pythonpath=". packaging/tests" packaging/tests/test_packages.py $(ARGS)

# Runs them under a real systemd, in QEMU. It is slow, and needs root, mmdebstrap and qemu-system-x86.
test-boot: deb .venv/.dev
	$(BIN)/pytest -n 0 -v -o pythonpath=". packaging/tests" packaging/tests/test_boot.py $(ARGS)

# Builds the image and runs it. It needs root, buildah, mmdebstrap and docker-compose.
test-container: .venv/.dev
	$(BIN)/pytest -n 0 -o pythonpath=". packaging/container_tests" packaging/container_tests $(ARGS)

# The wheel, the source archive and the git URL, outside the checkout. PYTHON picks the interpreter.
test-installs: .venv/.dev
	PYTHON=$(PYTHON) packaging/try-installs

# Where PYTHONDONTWRITEBYTECODE is set, every process that a test starts would compile anew.
compiled: .venv/.dev
	$(BIN)/python -m compileall -q daemon benchmarks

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

$(LOWEST)/.done: pyproject.toml tests/test_dependencies.py
	$(PYTHON) -m venv --clear $(LOWEST)
	$(PYTHON) tests/test_dependencies.py > $(LOWEST)/bounds.txt
	$(LOWEST)/bin/pip install --quiet --disable-pip-version-check -r $(LOWEST)/bounds.txt \
		-e . axe-playwright-python hypothesis playwright pytest-xdist trustme
	$(LOWEST)/bin/python -m compileall -q daemon benchmarks
	touch $@
