PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt $(PIP_OPTIONS)
# More than the two cores that are enough, since the service tests wait much of the time.
WORKERS ?= 4
SMALL_SAMPLES := tables/adult tables/credit-card-default tables/bank-marketing paper/waveform-5000 paper/segment

.PHONY: demo test lint bench deploy-files kafka kafka-stop

demo: .venv/installed
	$(BIN)/driftwatch demo

# The tests start hundreds of processes, which would each compile the sources again.
unexport PYTHONDONTWRITEBYTECODE

# The kernels are compiled first, or each worker would compile them.
test: .venv/installed-dev
	$(BIN)/driftwatch compile
	$(BIN)/pytest --numprocesses $(WORKERS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# DATA has the public data sets that docs/benchmarks.md names, and EMBEDDINGS is a .npy file of Banking77's.
bench: .venv/installed-dev .venv-peers/installed .venv-servers/installed kafka
	$(BIN)/python -m benchmarks.speed $(if $(DATA),--data $(DATA))
	$(if $(DATA),$(BIN)/python -m benchmarks.paper $(DATA)/paper)
	$(if $(DATA),$(BIN)/python -m benchmarks.small_samples $(addprefix $(DATA)/,$(SMALL_SAMPLES:=.csv.gz)))
	$(BIN)/python -m benchmarks.history --seed 500 --cases 6
	$(BIN)/python -m benchmarks.model --seed 700
	$(if $(DATA),$(BIN)/python -m benchmarks.model --seed 23 --data $(DATA)/dated)
	$(BIN)/python -m benchmarks.investigating features --seed 900
	$(BIN)/python -m benchmarks.investigating year
	$(if $(EMBEDDINGS),$(BIN)/python -m benchmarks.texts monitor --data $(DATA) --embeddings $(EMBEDDINGS) --seed 700)
	$(if $(EMBEDDINGS),$(BIN)/python -m benchmarks.texts cost --embeddings $(EMBEDDINGS))
	$(if $(DATA),$(BIN)/python -m benchmarks.texts bystanders --data $(DATA) --seed 700)
	$(BIN)/python -m benchmarks.quiet rows --first-seed 500
	$(BIN)/python -m benchmarks.quiet auto --first-seed 500
	$(BIN)/python -m benchmarks.causes streams --first-seed 500
	$(BIN)/python -m benchmarks.causes sizes --first-seed 500
	$(BIN)/python -m benchmarks.delay --first-seed 500 --seeds 10
	$(BIN)/python -m benchmarks.cost daemon
	$(BIN)/python -m benchmarks.cost replay
	$(BIN)/python -m benchmarks.cost waiting
	$(BIN)/python -m benchmarks.cost memory
	DRIFTWATCH_SOAK=1 $(BIN)/pytest
	DRIFTWATCH_CLIENT=confluent $(BIN)/pytest tests/services

deploy-files: .venv/installed-dev
	$(BIN)/python -m deploy.source $(if $(RUNBOOKS),--runbooks $(RUNBOOKS))

kafka:
	@deploy/kafka/broker.sh start .kafka/local

kafka-stop:
	@deploy/kafka/broker.sh stop .kafka/local

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable '.[dev]'
	@touch .venv/installed $@

.venv-peers/installed: benchmarks/speed/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	@touch $@

.venv-servers/installed: tests/payloads/requirements.txt
	$(PYTHON) -m venv .venv-servers
	.venv-servers/bin/python -m pip install --quiet --disable-pip-version-check --requirement $<
	.venv-servers/bin/python -m pip install --quiet --disable-pip-version-check --no-deps kserve==0.21.0 seldon-core==1.18.2
	@touch $@
