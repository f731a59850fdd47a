.PHONY: bench bench-swap bench-cache bench-layout bench-pool bench-eviction bench-schedule bench-overlap gpu-kit

# Takes arguments for bench/stream.py in BENCH_FLAGS.
bench: $(BUILD)/spillway
	@tools/setup.sh fio python3
	bench/stream.py --spillway $< $(BENCH_FLAGS)

# These take arguments for bench/swap.py and bench/cache.py in BENCH_FLAGS.
bench-swap bench-cache: bench-%: $(BUILD)/spillway
	@tools/setup.sh fio python3
	bench/$*.py --spillway $< $(BENCH_FLAGS)

# These take arguments for bench/schedule.py and bench/overlap.py in BENCH_FLAGS.
bench-schedule bench-overlap: bench-%: $(BUILD)/spillway
	@tools/setup.sh python3
	bench/$*.py --spillway $< $(BENCH_FLAGS)

PEER_ENV := build/peer-env
$(PEER_ENV)/ready:
	@tools/setup.sh python3-venv
	python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check omnimalloc==1.0.0
	@touch $@

# Takes arguments for bench/layout.py in BENCH_FLAGS.
bench-layout: $(BUILD)/spillway $(PEER_ENV)/ready
	@tools/setup.sh time
	bench/layout.py --spillway $< --python $(PEER_ENV)/bin/python $(BENCH_FLAGS)

# It links the shared library, as its peers are shared too.
$(BUILD)/bench/pool: $(call objects,bench/pool*.c) $(BUILD)/libspillway.so
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $(filter %.o,$^) -L$(BUILD) -Wl,-rpath,'$$ORIGIN/..' -lspillway -ldl -lm -o $@

# Takes arguments for the program in BENCH_FLAGS; --help lists them.
bench-pool: $(BUILD)/bench/pool
	@tools/setup.sh libmimalloc-dev libjemalloc-dev
	$< $(BENCH_FLAGS)

# It shares its traffic with the tests, and its reader of logs with the command.
$(BUILD)/obj/bench/eviction.o: LOCAL_FLAGS := -Itests -Itools
$(BUILD)/bench/eviction: $(call objects,bench/eviction.c tests/rank/replay.c tests/rank/traffic.c \
    tools/cache_bench/request_log.c src/rank/*.c src/base/*.c)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) $(TOOL_LIBS) -o $@

# Takes a log of requests and capacities in BENCH_FLAGS, or else generates traffic.
bench-eviction: $(BUILD)/bench/eviction
	$< $(BENCH_FLAGS)

ifeq ($(CUDA),1)
gpu-kit: $(BUILD)/spillway $(GPU_SUITE)
	@bench/gpu-kit/pack.sh $(BUILD)/gpu-kit $^
else
gpu-kit:
	$(error The kit needs the CUDA toolkit; set CUDA_HOME to where it is)
endif
