# make lint installs its own tools: clang's from the system, Python's into the build folder.

C_FILES := $(sort $(wildcard include/*.h src/*/*.[ch] tools/*.[ch] tools/*/*.[ch] tests/*/*.[ch] \
    tests/*.c bench/*.[ch] contrib/*/*.[ch]))
PYTHON_FILES := $(wildcard bench/*.py)
LINT_ENV := build/lint-env
TIDY := $(addprefix tidy/,$(call sources,$(filter %.c,$(C_FILES))))

.PHONY: lint lint-tools $(TIDY)

lint-tools:
	@tools/setup.sh clang-format clang-tidy g++ python3-venv

$(LINT_ENV)/ready: | lint-tools
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check ruff==0.6.9 mypy==1.11.2
	@touch $@

# The analyser's own limit for each function is 225000, with which it takes eight times as long.
TIDY_NODES ?= 12000
TIDY_FLAGS := -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_NODES)

# On success, clang-tidy only counts the warnings that it left out.
$(TIDY): tidy/%: lint-tools
	@said=$$(clang-tidy --quiet $* -- $(SOURCE_FLAGS) $(TEST_FLAGS) $(TIDY_FLAGS) 2>&1) || \
	    { printf '%s\n' "$$said"; exit 1; }

lint: $(TIDY) $(LINT_ENV)/ready
	@clang-format --dry-run --Werror $(C_FILES)
	$(CXX) -fsyntax-only -Wall -Wextra -Wpedantic -Wpadded -Werror -x c++ include/spillway.h
	$(LINT_ENV)/bin/ruff check --no-cache --line-length 100 --select E,F,W,I,B,UP $(PYTHON_FILES)
	$(LINT_ENV)/bin/ruff format --no-cache --line-length 100 --check $(PYTHON_FILES)
	$(LINT_ENV)/bin/mypy --strict --cache-dir $(LINT_ENV)/cache $(PYTHON_FILES)
