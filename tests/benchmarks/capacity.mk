.PHONY: bench-capacity

bench-capacity: setup ## Measure what a turn costs Redis, and what tracing adds
	$(BIN)/python -m tests.benchmarks.capacity
