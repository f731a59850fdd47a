# make lint installs its own tools: clang's from the system, Python's into the build folder.

C_FILES := $(sort $(wildcard include/*.h src/*/*.[ch] tools/*.[ch] tools/*/*.[ch] tests/*/*.[ch] \
    tests/*.c bench/*.[ch] contrib/*/*.[ch] contrib/python/native/*.[ch]))
PYTHON_FILES := $(sort $(shell find bench contrib tests -name '*.py' -o -name '*.pyi'))
PYTHON_SOURCES := $(filter-out contrib/python/tests/% tests/docs/test_%,$(PYTHON_FILES))
PYTHON_SETTINGS := contrib/python/pyproject.toml
LINT_ENV := build/lint-env
TIDY := $(addprefix tidy/,$(call sources,$(filter %.c,$(C_FILES))))

HEADERS := $(call sources,src/*/*.h tools/*.h tools/*/*.h)

.PHONY: lint lint-includes lint-python lint-tools $(TIDY)

lint-tools:
	@tools/setup.sh clang-format clang-tidy g++ python3-dev python3-venv

$(LINT_ENV)/ready: | lint-tools
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check ruff==0.6.9 mypy==1.11.2
	@touch $@

# The analyser's own limit for each function is 225000, with which it takes eight times as long.
TIDY_NODES ?= 12000
TIDY_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)
tidy/contrib/python/%: TIDY_FLAGS += -isystem $(PYTHON_INCLUDE)

# On success, clang-tidy only counts the warnings that it left out.
$(TIDY): tidy/%: lint-tools
	@said=$$(clang-tidy --quiet $* -- $(SOURCE_FLAGS) $(TEST_FLAGS) $(TIDY_FLAGS) 2>&1) || \
	    { printf '%s\n' "$$said"; exit 1; }

lint: $(TIDY) lint-includes lint-python
	@clang-format --dry-run --Werror $(C_FILES)
	$(CXX) -fsyntax-only -Wall -Wextra -Wpedantic -Wpadded -Werror -x c++ include/spillway.h

# Each header must compile alone.
lint-includes:
	@tools/check_includes.sh
	@$(CC) -fsyntax-only $(SOURCE_FLAGS) -Itools $(WARNINGS) -Werror -x c $(HEADERS)

lint-python: $(LINT_ENV)/ready
	@$(LINT_ENV)/bin/ruff check --no-cache --config $(PYTHON_SETTINGS) $(PYTHON_FILES)
	@$(LINT_ENV)/bin/ruff format --no-cache --config $(PYTHON_SETTINGS) --check $(PYTHON_FILES)
	@$(LINT_ENV)/bin/mypy --config-file $(PYTHON_SETTINGS) --cache-dir $(LINT_ENV)/cache \
	    $(PYTHON_SOURCES)
