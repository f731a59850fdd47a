PYTHON ?= python3
PYTHON_PACKAGE := contrib/python/spillway
PYTHON_INCLUDE = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')
PYTHON_NATIVE := $(wildcard contrib/python/native/*.[ch])
PYTHON_ENV := build/python-env

.PHONY: python python-tools test-python

python-tools:
	@tools/setup.sh python3-dev python3-venv

# Lets the checkout's package run on this build, with PYTHONPATH=contrib/python.
python: $(BUILD)/$(SONAME) $(PYTHON_PACKAGE)/_native.abi3.so
	@ln -sfr $< $(PYTHON_PACKAGE)/

$(PYTHON_PACKAGE)/_native.abi3.so: $(PYTHON_NATIVE) include/spillway.h
	@echo "  LINK  $@"
	@$(CC) -std=c11 $(WARNINGS) -Iinclude -isystem $(PYTHON_INCLUDE) -fPIC -fvisibility=hidden \
	    $(CFLAGS) -shared $(filter %.c,$^) -o $@

$(PYTHON_ENV)/ready: | python-tools
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check numpy==2.2.6 pytest==8.3.3 \
	    setuptools==75.1.0 markdown-it-py==4.4.0
	@touch $@

# Unoptimised, the library builds much sooner.
test-python: $(PYTHON_ENV)/ready
	CFLAGS=-O0 $(PYTHON_ENV)/bin/pip install --quiet --disable-pip-version-check .
	PYTHONPATH= $(PYTHON_ENV)/bin/pytest --quiet --ignore-glob='*/tests/*torch*' \
	    --ignore-glob='*/tests/*lmcache*' contrib/python/tests

TORCH_ENV := build/torch-env
TORCH_INSTALL := build/uv/bin/uv pip install --quiet --no-deps --no-cache --python $(TORCH_ENV)
TORCH_PYTHON := PYTHONPATH=contrib/python $(TORCH_ENV)/bin/python
# Any of smollm2, sharded, gpt2 and t5.
TORCH_MODELS ?= t5

.PHONY: test-torch bench-torch

# PyTorch is several GB of wheels, which uv unpacks side by side as they arrive.
$(TORCH_ENV)/ready: contrib/python/torch-requirements.txt | python-tools
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install --quiet --disable-pip-version-check uv==0.13.8
	$(PYTHON) -m venv --without-pip $(@D)
	$(TORCH_INSTALL) --requirements $<
	@touch $@

# With one thread, since OpenMP's spin for each other, which is slow on a busy machine.
test-torch: $(TORCH_ENV)/ready python
	OMP_NUM_THREADS=1 TORCH_MODELS='$(TORCH_MODELS)' $(TORCH_PYTHON) -m pytest --quiet \
	    contrib/python/tests/test_torch*.py

# Takes arguments for bench/torch_offload.py in BENCH_FLAGS.
bench-torch: $(TORCH_ENV)/ready python
	@tools/setup.sh fio
	$(TORCH_PYTHON) bench/torch_offload.py $(BENCH_FLAGS)
