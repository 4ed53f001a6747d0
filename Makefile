PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test test-slow lint docs peers

demo: .venv/has-test  ## train the quickstart tokenizer
	$(BIN)/evenlex train configs/quickstart.yaml --overwrite

test: .venv/has-test  ## the quick tests
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

test-slow: .venv/has-dev  ## faults, browser, notebooks and other environments
	$(BIN)/pytest -m slow

lint: .venv/has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-test  ## regenerate the config reference and its JSON Schema
	$(BIN)/python docs/generate.py

peers:  ## an environment with the other trainers, for benchmarks/
	$(PYTHON) -m venv .tools/peers
	.tools/peers/bin/pip install bpe-continue gigabpe py-spy rustbpe sentencepiece tokenizers==0.23.3 cython setuptools wheel
	.tools/peers/bin/pip install datatrove gigatoken orjson pyarrow regex
	.tools/peers/bin/pip install --no-build-isolation youtokentome

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/has-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable '.[$*]'
	touch $@
