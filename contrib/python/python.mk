PYTHON ?= python3
PYTHON_PACKAGE := contrib/python/spillway
PYTHON_INCLUDE = $(shell $(PYTHON) -c 'import sysconfig; print(sysconfig.get_path("include"))')

.PHONY: python

# Lets the checkout's package run on this build: PYTHONPATH=contrib/python.
python: $(BUILD)/libspillway.so.1 $(PYTHON_PACKAGE)/_native.abi3.so
	@ln -sfr $< $(PYTHON_PACKAGE)/

$(PYTHON_PACKAGE)/_native.abi3.so: $(wildcard contrib/python/native/*)
	@echo "  LINK  $@"
	@$(CC) -std=c11 $(WARNINGS) -isystem $(PYTHON_INCLUDE) -fPIC -fvisibility=hidden $(CFLAGS) \
	    -shared $(filter %.c,$^) -o $@
