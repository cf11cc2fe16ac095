BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
PYTHON ?= /usr/bin/python3
FRAMEWORKS = $(shell scripts/environment.sh frameworks)/bin/python
SANITIZED = -DKASSAY_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-O1
SEEDS ?= 20
SOAK_STAGES = soak-seeds soak-frameworks soak-sanitized soak-wheel soak-arm soak-ray fuzz
export KASSAY_BUILD = $(abspath $(BUILD))

.PHONY: all demo wheel test test-all test-build test-frameworks test-wheel test-browser test-ray test-arm test-gpu lint format bench bench-gpu soak $(SOAK_STAGES) clean
MAKEFLAGS += --no-print-directory

all:
	@scripts/packages.sh check build
	cmake -S . -B $(BUILD) $(CMAKE_FLAGS) >/dev/null
	cmake --build $(BUILD) -j $(JOBS)

demo:
	@scripts/packages.sh install build
	$(MAKE) all
	scripts/demo.sh $(BUILD)/kassay

wheel:
	@scripts/packages.sh install build wheel
	scripts/wheel.sh dist

test-build:
	@scripts/packages.sh install build test
	$(MAKE) all CMAKE_FLAGS="-DKASSAY_TESTS=ON $(CMAKE_FLAGS)"

test: SELECTED = -m "not slow"
test test-all: test-build
	cd $(BUILD) && ctest -j $(JOBS) --output-on-failure
	$(PYTHON) -m pytest -q -n $(JOBS) --dist loadfile $(SELECTED) $(PYTEST_FLAGS)

test-frameworks: test-build
	$(FRAMEWORKS) -m pytest -q -n $(JOBS) tests/frameworks $(PYTEST_FLAGS)

test-wheel:
	@scripts/packages.sh install build test wheel
	$(PYTHON) -m pytest -q --confcutdir tests/wheel tests/wheel $(PYTEST_FLAGS)

test-browser: test-build
	@scripts/packages.sh install browser
	$(PYTHON) -m pytest -q tests/browser $(PYTEST_FLAGS)

test-ray: test-build
	@scripts/packages.sh install ray
	$$(scripts/environment.sh ray)/bin/python -m pytest -q tests/cluster $(PYTEST_FLAGS)

test-arm: test-build
	@scripts/packages.sh install arm
	scripts/test_arm.sh $(BUILD)-arm $(or $(ARM_TESTS),quick) $(JOBS)
	$(PYTHON) -m pytest -q -n $(JOBS) tests/arm $(PYTEST_FLAGS)

test-gpu: test-build
	@$(BUILD)/kassay devices | grep '^cuda:' || { echo "make test-gpu needs a CUDA device" >&2; exit 2; }
	KASSAY_GPU=1 $(FRAMEWORKS) -m pytest -q -n $(JOBS) tests/device/test_cuda.py tests/gpu $(PYTEST_FLAGS)

bench-gpu: test-build
	PYTHONPATH=python $(FRAMEWORKS) benchmarks/gpu.py $(PROBLEMS)

lint: test-build
	@scripts/packages.sh install lint
	scripts/lint.sh $(BUILD)

format:
	scripts/lint.sh --fix

bench: test-build
	@scripts/packages.sh install bench
	cmake --build $(BUILD) -j $(JOBS) --target benchmarks
	for script in benchmarks/bench_$(or $(ONLY),*).py; do $(FRAMEWORKS) $$script || exit; done

fuzz:
	@scripts/packages.sh install build test lint
	scripts/fuzz.sh $(BUILD)-fuzz $(or $(SECONDS),60) $(ONLY)

# What .ci/run has no time for. It goes on after a stage has failed.
soak:
	$(MAKE) -k $(SOAK_STAGES)

soak-seeds soak-frameworks soak-wheel soak-ray: export KASSAY_SEEDS = $(SEEDS)

soak-seeds:
	$(MAKE) test-all PYTEST_FLAGS="-m soak $(PYTEST_FLAGS)"

soak-frameworks:
	$(MAKE) test-frameworks PYTEST_FLAGS="-m soak $(PYTEST_FLAGS)"

soak-wheel:
	$(MAKE) test-wheel

soak-arm:
	$(MAKE) test-arm ARM_TESTS=all

soak-ray:
	$(MAKE) test-ray PYTEST_FLAGS="-k batch_gets_the_same_verdicts"

soak-sanitized:
	$(MAKE) test-all BUILD=$(BUILD)-asan CMAKE_FLAGS="$(SANITIZED)" \
	    PYTEST_FLAGS="--ignore tests/project/test_docs.py --ignore tests/device/test_cuda_build.py"

clean:
	rm -rf $(BUILD) $(BUILD)-*
