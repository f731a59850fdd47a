# "make fuzz" runs each target of targets.h for FUZZ_TIME seconds, and "make fuzz-trace" runs one.
# A finding is saved in build/fuzz. Once it is fixed, add it to the seeds, which "make test" replays.

FUZZ_TIME ?= 600
FUZZ_TARGETS := $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_RUNS := $(addprefix fuzz-,$(FUZZ_TARGETS))

# Only the readers and what they need. The replay links the same, which keeps the list complete.
FUZZ_OBJECTS := $(call objects,src/base/*.c src/config/*.c src/format/*.c src/store/*.c \
    src/host/*.c src/layout/*.c src/plan/graph.c src/disk/file.c src/disk/label.c \
    src/learn/lore.c src/learn/timeline.c src/learn/transcript_reader.c \
    tools/cache_bench/request_log.c tools/config/editor.c tools/config/encoding.c \
    tools/tune/marks.c tools/flags.c tools/slips.c tools/value_list.c tests/support/text_file.c \
    tests/fuzz/reading.c $(FUZZ_TARGETS:%=tests/fuzz/%.c))

$(BUILD)/tests/libfuzzed.a: $(FUZZ_OBJECTS)
	@mkdir -p $(@D) && $(ARCHIVE)

$(BUILD)/tests/fuzz/test_seeds: $(BUILD)/obj/tests/fuzz/test_seeds.o $(BUILD)/tests/libfuzzed.a
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/fuzz_%: $(BUILD)/obj/tests/fuzz/entry.o $(BUILD)/tests/libfuzzed.a
	@echo "  LINK  $@"
	@$(LINK) -fsanitize=fuzzer -Wl,--undefined=$(@F),--defsym=chosen_target=$(@F) $^ \
	    $(LIBS) -lcmocka -o $@

.PHONY: fuzz fuzzers $(FUZZ_RUNS)
fuzz: $(FUZZ_RUNS)

fuzzers:
	@tools/setup.sh clang libclang-rt-dev
	@$(MAKE) --no-print-directory CC=clang CUDA=0 CFLAGS='-O1 -g1' BUILD=build/fuzz \
	    SANITIZE=fuzzer-no-link,address,undefined $(FUZZ_TARGETS:%=build/fuzz/fuzz_%)

$(FUZZ_RUNS): fuzz-%: fuzzers
	@mkdir -p build/fuzz/corpus/$*
	build/fuzz/fuzz_$* -max_total_time=$(FUZZ_TIME) -max_len=8192 -timeout=10 \
	    -dict=tests/fuzz/$*.dict -artifact_prefix=build/fuzz/$*- build/fuzz/corpus/$* \
	    tests/fuzz/seeds/$*
