# Every target does its own set-up. scripts/need knows the package of each server.
TEST_SERVERS := redis-server rabbitmq-server nats-server promtool chromium curl go javac
# Two cron libraries to compare with. Only Debian and its kin package them.
TEST_SERVERS += $(if $(shell command -v apt-get),quartz robfig-cron)
COMPAT_SERVERS := redis-server=6.2.6 redis-server=8.8.0 valkey-server=9.1.0
# conda-forge has no Redis 6.0, but Debian 11 has.
COMPAT_SERVERS += $(if $(wildcard /etc/debian_version),debian=bullseye)
IMAGE_PYTHON := $(shell sed -n 's/^ARG BASE=python:\([0-9.]*\).*/\1/p' Dockerfile)

QUICK := $(addprefix tests/,store delivery server protocol http util spec manifest operator recurrence) \
	-m 'not (cluster or program or slow)'

BIN := .venv/bin
RUNTIME := .venv/.runtime-installed
DEV := .venv/.dev-installed

.PHONY: help demo quick test lint compat faults e2e bench crd constraints clean
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

demo: $(RUNTIME) ## Schedule a few orders and watch them arrive on time
	@scripts/need redis-server
	$(BIN)/delayqueue demo

quick: lint ## Lint, then run the core tests on one Redis, in about a minute
	@scripts/need git redis-server
	$(BIN)/pytest -q -n 2 --dist loadgroup $(QUICK) $(ARGS)

test: lint ## Lint, then run the tests on real servers (ARGS goes to pytest)
	@scripts/need git $(TEST_SERVERS)
	$(BIN)/pytest -n 2 --dist loadgroup $(ARGS)

lint: $(DEV) ## Check style, format, types and import layers
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

compat: $(DEV) ## Test the store on Redis 6.0, 6.2, 8 and Valkey, and TLS on the image's Python
	@scripts/need git redis-server rabbitmq-server nats-server
	scripts/compat $(COMPAT_SERVERS) python=$(IMAGE_PYTHON)

faults: $(DEV) ## Check the promises on a million items and a hundred faults (ARGS goes to the suite)
	@scripts/need redis-server
	$(BIN)/python -m tests.faults $(ARGS)

e2e: $(DEV) ## Build the image and test it on a real Kubernetes (ARGS goes to pytest)
	@scripts/need redis-server rabbitmq-server
	scripts/e2e $(ARGS)

bench: $(DEV) ## Measure speed and lateness beside the peers (ARGS goes to the benchmarks)
	@scripts/need redis-server rabbitmq-server nats-server node npm beanstalkd wrk javac
	$(BIN)/python -m benchmarks $(ARGS)

crd: $(RUNTIME) ## Regenerate the CRDs from the spec's structs
	$(BIN)/python -m delayqueue.spec.crd crds

constraints: ## Pin the newest versions of the dependencies
	scripts/constraints

clean: ## Delete the virtual environment, fetched servers and caches
	rm -rf .venv .tools build dist .hypothesis .*_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

$(RUNTIME): pyproject.toml constraints.txt
	@scripts/venv
	@touch $@

$(DEV): pyproject.toml constraints.txt
	@scripts/venv dev
	@touch $@ $(RUNTIME)
