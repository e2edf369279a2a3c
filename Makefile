BIN := .venv/bin
INSTALLED := .venv/.installed
KAFKA := .venv/.kafka

.PHONY: setup demo live test lint bench chaos

setup: $(INSTALLED) $(KAFKA)

demo: $(INSTALLED)
	$(BIN)/linkcast demo

live: setup
	$(BIN)/python -m scripts.live

test: setup
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m bench.ingest_speed
	$(BIN)/python -m bench.ingest_speed --backlog
	$(BIN)/python -m bench.import_speed
	$(BIN)/python -m bench.scale --links 200 2000 10000

chaos: setup
	$(BIN)/python -m tests.chaos.run

$(INSTALLED): pyproject.toml requirements.lock scripts/setup.sh
	scripts/setup.sh
	touch $@

$(KAFKA): tests/kafka-broker/pom.xml | $(INSTALLED)
	scripts/fetch-kafka.sh
	touch $@
