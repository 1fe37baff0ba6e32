PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-all bench lint docs install

demo: $(READY)
	$(BIN)/kedro run --env demo --pipeline inspection
	$(BIN)/kedro run --env demo --pipeline mitigation

test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

test-all: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

bench: $(READY)
	$(BIN)/python -m benchmarks.speed

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(READY)
	$(BIN)/mkdocs build

install: $(READY)

# The .pth file turns telemetry off for every program in .venv, `mlflow ui` included.
$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dask,dicom,hf,onnx,viz,dev]"
	echo 'import os; os.environ.setdefault("DO_NOT_TRACK", "true")' \
	  > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/no_telemetry.pth"
	touch $@
