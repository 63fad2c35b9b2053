# Short ways into the CMake build. Pass options as in: make test OPTIONS=-DSHEAF_CUDA=OFF
BUILD ?= build
JOBS ?= $(shell nproc)
OPTIONS ?=
TARGETS ?= all
PREFIX ?= /usr/local
BENCH ?= scoreboard

# CMake reads this when it first configures a folder. Ninja keeps more cores busy.
ifneq ($(shell command -v ninja),)
export CMAKE_GENERATOR ?= Ninja
endif
HAS_GPU = $(shell nvidia-smi --list-gpus 2>/dev/null | grep '^GPU')

# Set-up puts tools here when the system's own are missing or too old.
TOOLS = PATH="$(CURDIR)/.deps/venv/bin:$$PATH"
CONFIGURE = $(TOOLS) cmake -S . -B $(BUILD) -DSHEAF_GPUS_HERE=ON $(OPTIONS)
COMPILE = $(TOOLS) cmake --build $(BUILD) --parallel $(JOBS)
MAKEFLAGS += --no-print-directory

.PHONY: all install demo test bench lint clean
.NOTPARALLEL:
.SILENT:

all:
	scripts/setup.sh
	$(CONFIGURE)
	$(COMPILE) --target products

install: all
	$(TOOLS) cmake --install $(BUILD) --prefix "$(PREFIX)"

demo:
	scripts/setup.sh
	SHEAF_DEMO_WITHOUT_GPU=$(if $(HAS_GPU),0,1) $(CONFIGURE)
	$(COMPILE) --target demo

test:
	scripts/setup.sh test
	$(CONFIGURE)
	$(COMPILE) --target $(TARGETS)
	rm -f $(BUILD)/Testing/Temporary/LastTestsDisabled.log
	$(TOOLS) ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error $(ARGS)
	scripts/check_skips.sh $(BUILD)

bench:
	scripts/setup.sh bench
	$(CONFIGURE)
ifeq ($(BENCH),scoreboard)
	$(COMPILE) --target scoreboard
	$(TOOLS) python3 -B -m bench.scoreboard --build $(BUILD) $(ARGS)
else
	$(COMPILE) --target $(BENCH:%=bench_%)
	for name in $(BENCH); do $(BUILD)/bench_$$name $(ARGS) || exit; done
endif

lint:
	scripts/setup.sh test bench lint
	$(CONFIGURE)
	$(TOOLS) scripts/lint.sh $(BUILD)

clean:
	rm -rf $(BUILD)
