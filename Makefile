PYTHON ?= python3
BIN := .venv/bin
TOOLS := $(CURDIR)/.venv/tools
export PATH := $(TOOLS)/bin:$(PATH)

.PHONY: install demo test slow-test lint tools deploy-test floors gpu docs pins

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[airflow,dask,postgres,dev]'
	touch $@

demo: install
	$(BIN)/recdq demo

test: install  # one BLAS thread each, or the two processes would spin against each other
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

slow-test: install
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile -m "slow and not deploy"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

tools: $(TOOLS)/bin/valkey-server  # Helm, Compose, Kubernetes and a broker; needs micromamba

$(TOOLS)/bin/valkey-server: | .venv/installed
	micromamba create --yes --quiet --prefix $(TOOLS) --override-channels --channel conda-forge \
	  kubernetes-helm=4 kubernetes-server=1.34 kubernetes-client etcd docker-compose valkey-server

deploy-test: install tools  # as root on Debian; parts need RECDQ_TEST_DATA and RECDQ_TEST_CRDS
	command -v buildah && command -v debootstrap || \
	  (apt-get update -qq && apt-get install -y -qq --no-install-recommends buildah debootstrap)
	RECDQ_TEST_PROGRAMS_REQUIRED=1 $(BIN)/python -m pytest -m deploy

floors: install  # trains every model to its accuracy floor; needs RECDQ_TEST_DATA
	$(BIN)/python -m pytest -m floors

gpu: install  # checks the GPU's results against the CPU's, and times both
	$(BIN)/python -m benchmarks.gpu
	$(BIN)/python -m pytest -m gpu

docs: install  # after changing a setting
	$(BIN)/python -m recdq.settings.manual docs/configuration.md

pins:  # after changing a dependency in pyproject.toml and installing it
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt
