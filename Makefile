PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install run test test-slow test-slow-training test-slow-rest lint lock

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

# Building graphs takes minutes on one core, so two halves run side by side.
test-slow: $(INSTALLED)
	$(MAKE) --jobs=2 --output-sync test-slow-training test-slow-rest

test-slow-training:
	$(BIN)/pytest -m slow tests/training

test-slow-rest:
	$(BIN)/pytest -m slow --ignore=tests/training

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
