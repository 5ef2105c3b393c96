# Each target sets up what it needs in .venv. With an NVIDIA GPU, add RUNTIME=gpu once.
PYTHON ?= python3
RUNTIME ?= $(if $(wildcard .venv/.with-gpu*),gpu,cpu)
OTHER_RUNTIME := $(filter-out $(RUNTIME),cpu gpu)
BIN := .venv/bin
BENCH := build/bench
export PATH := $(CURDIR)/$(BIN):$(PATH)

C_SOURCES := $(shell find bindings firmware/core firmware/boards -name '*.[ch]')
INPUTS := pyproject.toml constraints.txt setup.py bindings/build_core.py $(C_SOURCES)
TEST_PACKAGES := bubblewrap chromium fonts-noto-cjk gcc-arm-none-eabi git libnewlib-arm-none-eabi
VERIFY_PACKAGES := clang cppcheck cvc4 frama-c-base libclang-rt-dev why3 z3

.PHONY: demo cart research test lint firmware verify gpu-check bench clean

demo: research
	$(BIN)/endorsi demo demo

# What a cart needs, with no torch.
cart: .venv/.with-$(RUNTIME)

research: .venv/.with-$(RUNTIME),research

test: lint firmware
	@tools/apt.sh $(TEST_PACKAGES)
	$(BIN)/python tools/install_renode.py
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist worksteal

lint: .venv/.with-$(RUNTIME),dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

firmware: .venv/.with-$(RUNTIME),firmware
	@tools/apt.sh gcc-arm-none-eabi libnewlib-arm-none-eabi
	$(BIN)/python tools/firmware.py

verify: .venv/.with-$(RUNTIME),dev firmware
	@tools/apt.sh $(TEST_PACKAGES) $(VERIFY_PACKAGES)
	$(BIN)/python tools/install_renode.py
	$(BIN)/pytest -m slow

# Needs an NVIDIA GPU, and leaves .venv set up for one.
gpu-check:
	nvidia-smi -L
	$(MAKE) research RUNTIME=gpu
	$(BIN)/python -m benchmarks.gpu_check

# LEROBOT_PYTHON, the interpreter of LeRobot's own environment, adds the comparisons with it.
bench: .venv/.with-$(RUNTIME),dev
	@tools/apt.sh $(TEST_PACKAGES)
	rm -rf $(BENCH) && mkdir -p build
	$(BIN)/python -m benchmarks.commands $(BENCH)
	$(BIN)/python -m benchmarks.console
	$(BIN)/python -m benchmarks.twin --demo $(BENCH)
	$(BIN)/python -m benchmarks.cart $(BENCH) gen4 $$(ls $(BENCH)/trials/*/video.mp4 | head -n 1)
	$(BIN)/python -m benchmarks.tick --seconds 120
	$(BIN)/python -m benchmarks.force --seed 100
ifdef LEROBOT_PYTHON
	$(BIN)/python -m benchmarks.loader
	$(BIN)/endorsi -w $(BENCH) train --name act --dataset navigation --policy act --size published \
		--steps 40 --batch-size 4 --no-brake --int8
	$(BIN)/python -m benchmarks.lerobot_act $(LEROBOT_PYTHON) $(BENCH) act act-int8
	$(BIN)/python -m benchmarks.lerobot_training $(LEROBOT_PYTHON) $(BENCH) navigation
	$(BIN)/python -m benchmarks.contest $(LEROBOT_PYTHON) $(BENCH)/contest
endif

clean:
	rm -rf .venv .pio .tools build dist

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit("EndoRSI needs Python 3.11 or later: make PYTHON=..." if sys.version_info < (3, 11) else 0)'
	@$(PYTHON) -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null \
		|| tools/apt.sh $$($(PYTHON) -c 'import sys; print("python3.{0}-dev python3.{0}-venv".format(sys.version_info[1]))')
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

# The two builds of ONNX Runtime overwrite each other's files, so a change of RUNTIME removes both first.
# uv does not read pip's settings, so a folder of local wheels is handed on.
.venv/.with-%: $(INPUTS) | $(BIN)/uv
	$(if $(wildcard .venv/.with-$(OTHER_RUNTIME)*),$(BIN)/uv pip uninstall --python $(BIN)/python \
		onnxruntime onnxruntime-gpu && rm -f .venv/.with-*)
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode --constraint constraints.txt \
		$(addprefix --find-links ,$(PIP_FIND_LINKS)) --reinstall-package endorsi --editable '.[$*]'
	$(BIN)/python -m compileall -q host bindings models export
	@touch $@
