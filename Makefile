PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: bench docs install demo test test-slow test-thorough test-mssql lint

install: $(INSTALLED)

# uv installs Airflow several times faster than pip. Without bytecode each task starts slower.
$(INSTALLED): pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet --disable-pip-version-check uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[dev]'
	$(BIN)/python -m compileall -q airflow_dtu
	@touch $@

demo: install
	$(BIN)/dtu demo

test: install
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow and not thorough"

test-slow: install
	$(BIN)/pytest -n 2 --dist loadgroup -m "slow and not thorough"

test-thorough: install
	$(BIN)/pytest -n 2 --dist loadgroup -m thorough

test-mssql: install
	@test -n "$$DTU_TEST_MSSQL_URL" || { echo "Set DTU_TEST_MSSQL_URL=mssql://user:password@host"; exit 2; }
	$(BIN)/pytest -k "mssql and not test_grammar and not test_statements" $(TESTS)

BENCHMARKS ?= loading locking shifting computed embedded workbook rejects_workbook small_rules formats start_up scaling growth feeds parse_dag mappings documents organisation report_page

# One after another, and all of them even if one misses its limit.
bench: install
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --editable '.[bench]'
	$(BIN)/python -m compileall -q airflow_dtu benchmarks
	@status=0; for name in $(BENCHMARKS); do \
		echo "== $$name"; $(BIN)/python -m benchmarks.$$name || status=1; \
	done; exit $$status

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python docs/generate.py
