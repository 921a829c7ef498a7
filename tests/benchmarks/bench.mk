.PHONY: bench

bench: setup .venv/.dev .tools/peers/.ready ## Measure Folkmoot beside LangGraph and AutoGen
	$(BIN)/python -m tests.benchmarks.bench $(ARGS)

.tools/peers/.ready: tests/benchmarks/peers/requirements.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/peers
	$(BIN)/uv pip install --quiet --compile-bytecode --python .tools/peers -r $<
	@touch $@
