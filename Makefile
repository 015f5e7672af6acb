# A thin front for CMake: make [run | test | lint | format | clean]. To build another way:
#   make test BUILD=build-debug CMAKE_FLAGS=-DCMAKE_BUILD_TYPE=Debug
BUILD ?= build
JOBS ?= $(shell getconf _NPROCESSORS_ONLN 2>/dev/null || echo 2)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

LINTERS := .venv-lint/bin
DIGITS := examples/digits
ONLY :=
C_FILES = $(shell find include src cli tests bench examples -name '*.[ch]' -o -name '*.cc' -o -name '*.cl')
MAKEFLAGS += --no-print-directory

.PHONY: all run test lint format clean configure linters
.NOTPARALLEL:

all: configure
	@cmake --build $(BUILD) --parallel $(JOBS) $(ONLY)

configure:
	@tools/install_deps.sh build
	@cmake -S . -B $(BUILD) $(CMAKE_FLAGS)

run: ONLY := --target qexact
run: all
	@echo "Classifying a handwritten 3; the first class is the answer."
	$(BUILD)/qexact run $(DIGITS)/model.tflite $(DIGITS)/case0/input_0.npy

# Python is installed first, because CMake looks for it when configuring.
test:
	@tools/install_deps.sh test
	@$(MAKE) all
	cd $(BUILD) && ctest --output-on-failure --parallel $(JOBS) $(CTEST_FLAGS)

linters:
	@tools/install_deps.sh lint

# clang-tidy needs each file's flags, so it sees the files that this machine builds.
lint: linters configure
	@echo clang-format && clang-format --dry-run --Werror $(C_FILES)
	$(LINTERS)/ruff check .
	$(LINTERS)/ruff format --check .
	$(LINTERS)/mypy
	shellcheck .ci/run tools/*.sh tests/*.sh
	@echo clang-tidy && sed -n 's/^ *"file": "\(.*\)",\{0,1\}$$/\1/p' $(BUILD)/compile_commands.json \
		| sort -u | tr '\n' '\0' | xargs -0 -n 4 -P $(JOBS) clang-tidy --quiet -p $(BUILD) \
		--extra-arg=-fno-caret-diagnostics

format: linters
	@echo clang-format && clang-format -i $(C_FILES)
	$(LINTERS)/ruff check --select I --fix .
	$(LINTERS)/ruff format .

clean:
	rm -rf $(BUILD) .mypy_cache .ruff_cache
