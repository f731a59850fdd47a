# make                 the library and the command, in build/
# make setup           install the packages that are missing (Debian and Ubuntu)
# make demo            run the built-in model across all three tiers
# make test            run the tests; SANITIZE=address,undefined or thread under a sanitizer
# make test-confined   run them unprivileged with 64 KiB of memlock, then without io_uring and mbind
# make test-vm         test hugepages, NUMA and NVMe in QEMU; VM_KERNEL names another Debian kernel
# make test-python     install contrib/python with pip, and test it
# make test-lmcache    test the connector under LMCache itself
# make python          let PYTHONPATH=contrib/python run on this build, without installing
# make test-torch      test the PyTorch adapter; TORCH_MODELS names more published models
# make soak            mix programs, pools and faults for SOAK_TIME (10m); SOAK_SEED repeats a mix
# make fuzz            run each reader under libFuzzer for FUZZ_TIME (600) seconds; fuzz-trace runs one
# make lint            clang-format, clang-tidy, ruff and mypy
# make bench           stream weights from disk, beside fio
# make bench-swap      move blocks between the tiers, beside fio
# make bench-cache     put and get blocks, beside fio; hit ratios; a million blocks
# make bench-layout    solve layout problems, beside the solvers of omnimalloc
# make bench-pool      allocate blocks and replay steps, beside mimalloc, jemalloc and glibc
# make bench-eviction  replay a cache's requests under `auto`, beside LRU
# make bench-schedule  simulate schedules, beside G10 and the bounds
# make bench-overlap   run with copies behind the steps, beside the serial policy
# make bench-torch     decode and prefill with half the weights on disk, beside accelerate
# make bench-lmcache   store and load under LMCache, beside its own file backends
# make gpu-kit         a folder that tests and measures a GPU machine with one command
#
# CUDA=0 builds without the toolkit, CUDA_HOME says where it is, WERROR=1 makes warnings errors.

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(firstword $(subst $(comma), ,$(SANITIZE))))
CUDA_HOME ?= $(firstword $(wildcard /usr/local/cuda /opt/cuda) /usr)
CUDART := $(firstword $(wildcard $(addsuffix /libcudart_static.a,\
    $(CUDA_HOME)/lib64 $(CUDA_HOME)/lib $(CUDA_HOME)/lib/*-linux-gnu)))
CUDA ?= $(if $(CUDART),1,0)

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wstrict-prototypes -Wmissing-prototypes \
    -Wformat=2 -Wundef -Wvla $(if $(WERROR),-Werror)
SOURCE_FLAGS := -std=c11 -D_GNU_SOURCE -DSPW_WITH_CUDA=$(CUDA) -Iinclude -Isrc
CODE_FLAGS := -pthread -fPIC -fvisibility=hidden \
    $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
LIBS := -luring -lnuma -lxxhash -linih -ljansson -lm
TOOL_LIBS := -lblkid

# Files with "cuda" in their path need the toolkit.
ifeq ($(CUDA),1)
sources = $(sort $(wildcard $(1)))
SOURCE_FLAGS += $(if $(filter-out /usr,$(CUDA_HOME)),-isystem $(CUDA_HOME)/include)
CUDA_LIBS := $(CUDART) -ldl -lrt
else
sources = $(foreach file,$(sort $(wildcard $(1))),$(if $(findstring cuda,$(file)),,$(file)))
endif
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(call sources,$(1)))

LIB_OBJECTS := $(call objects,src/*/*.c)
TOOL_OBJECTS := $(call objects,tools/*.c tools/*/*.c)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CODE_FLAGS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(CODE_FLAGS) $(CFLAGS) $(LDFLAGS)
ARCHIVE = rm -f $@ && $(AR) rcs $@ $(filter %.o,$^)

.PHONY: all setup demo clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/spillway $(BUILD)/libspillway.a $(BUILD)/libspillway.so

setup:
	@tools/setup.sh

demo: $(BUILD)/spillway
	$(BUILD)/spillway run

clean:
	rm -rf build

# Changes when the flags do, which rebuilds everything. Also holds the build back until the
# packages are there, in "make -j setup test".
$(BUILD)/flags: FORCE | $(filter setup,$(MAKECMDGOALS))
	@mkdir -p $(@D)
	@echo '$(COMPILE) $(LDFLAGS)' | cmp -s - $@ || echo '$(COMPILE) $(LDFLAGS)' >$@

$(BUILD)/obj/%.o: %.c $(BUILD)/flags
	@mkdir -p $(@D)
	@echo "  CC    $<"
	@$(COMPILE) $(LOCAL_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/obj/tools/%.o: LOCAL_FLAGS := -Itools

$(BUILD)/libspillway.a: $(LIB_OBJECTS)
	@$(ARCHIVE)

$(BUILD)/libspillway.so.1: $(LIB_OBJECTS) src/libspillway.map
	@echo "  LINK  $@"
	@$(LINK) -shared -Wl,-soname,$(@F),--version-script,src/libspillway.map \
	    $(LIB_OBJECTS) $(CUDA_LIBS) $(LIBS) -o $@

$(BUILD)/libspillway.so: $(BUILD)/libspillway.so.1
	@ln -sf $(<F) $@

$(BUILD)/spillway: $(TOOL_OBJECTS) $(BUILD)/libspillway.a
	@echo "  LINK  $@"
	@$(LINK) $^ $(CUDA_LIBS) $(LIBS) $(TOOL_LIBS) -o $@

include tests/tests.mk
include tests/fuzz/fuzz.mk
include bench/bench.mk
include contrib/python/python.mk
include contrib/python/lmcache.mk
include tools/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
