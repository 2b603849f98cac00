# numba-cuda, whose simulator tests the GPU kernels, has no build for Python 3.15 yet.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
R_PEERS := r-softimpute r-rspectra r-irlba r-recommenderlab

.PHONY: demo test lint bench wheel

demo: .venv/.ready
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -q -rs

lint: .venv/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench SUITES="als svt-table"` runs some. The two variables would hold BLAS to older kernels.
bench: .venv/.peers .peers/.r
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks $(SUITES)

wheel: .venv/.ready
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .

.venv/.ready: pyproject.toml .python-version
	$(PYTHON) -m venv --clear .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/.peers: .venv/.ready
	$(BIN)/pip install --quiet cmfrec myfm
	touch $@

.peers/.r:
	@mkdir -p .peers
	@conda=$$(command -v micromamba || command -v mamba || command -v conda); \
	if [ -n "$$conda" ]; then \
		$$conda create --yes --quiet --prefix $(CURDIR)/.peers/r -c conda-forge $(R_PEERS) && touch $@; \
	else \
		echo "No micromamba, mamba or conda: the R peers must be in the R on your PATH."; \
	fi
