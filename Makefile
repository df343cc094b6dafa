PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install run test test-slow test-slow-od-api test-slow-rest lint lock

install: $(INSTALLED)

# Without compiled bytecode, TensorFlow and MLflow take several times longer to import.
$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.lock -e .
	touch $@

run: $(INSTALLED)
	$(BIN)/edgeship run

test: $(INSTALLED)
	$(BIN)/pytest

# The Object Detection API spends minutes building graphs on one core, so it runs beside the rest.
test-slow: $(INSTALLED)
	$(MAKE) --jobs=2 --output-sync test-slow-od-api test-slow-rest

test-slow-od-api:
	$(BIN)/pytest -m slow tests/training/od_api

test-slow-rest:
	$(BIN)/pytest -m slow --ignore=tests/training/od_api

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet pyproject.toml --extra pipeline --group dev \
		--python-version 3.11 --no-header --no-annotate -o requirements.lock

# The Object Detection API needs an older TensorFlow. Its tests and the benchmark find it here.
.venv-od-api/installed: tests/training/od_api/requirements.txt | $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv-od-api
	$(BIN)/uv pip install --quiet --python .venv-od-api/bin/python --compile-bytecode --no-deps -r $<
	touch $@
