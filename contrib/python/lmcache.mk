.PHONY: adapter-tools test-lmcache bench-lmcache

$(TORCH_ENV)/lmcache-ready: contrib/python/lmcache-requirements.txt $(TORCH_ENV)/ready
	$(TORCH_INSTALL) --requirements $<
	@touch $@

adapter-tools: $(TORCH_ENV)/lmcache-ready

test-lmcache: $(TORCH_ENV)/lmcache-ready python
	$(TORCH_PYTHON) -m pytest --quiet contrib/python/tests/test_lmcache.py

# Takes arguments for bench/lmcache_l2.py in BENCH_FLAGS.
bench-lmcache: $(TORCH_ENV)/lmcache-ready python
	$(TORCH_PYTHON) bench/lmcache_l2.py $(BENCH_FLAGS)
