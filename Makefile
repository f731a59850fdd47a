# make                 the library and the command, in build/
# make setup           install the packages that are missing (Debian and Ubuntu)
# make demo            run the built-in model across all three tiers
# make install         install under PREFIX (/usr/local), or stage that in DESTDIR; see LIBDIR too
# make uninstall       remove what that installed
# make dist            an archive of the sources, in build/
# make deb             Debian packages, in build/
# make test            run the tests; SANITIZE=address,undefined or thread under a sanitizer
# make test-confined   run them unprivileged with 64 KiB of memlock, then without io_uring and mbind
# make test-vm         test hugepages, NUMA and NVMe in QEMU; VM_KERNEL names another Debian kernel
# make test-install    install and pack this build, and use the results; CHECKS names only some
# make test-release    build from a git URL by gcc, clang and pip, and for aarch64; it is slow
# make test-promises   check the ABI, flags, options and report keys against those recorded
# make record-promises record those of this build
# make test-docs       compile and run what the README and docs/ show, and follow their links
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
TARGET := $(shell $(CC) -dumpmachine 2>/dev/null)
CROSS := $(filter-out $(shell uname -m)-%,$(TARGET))
CUDA ?= $(if $(CROSS),0,$(if $(CUDART),1,0))
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

VERSION := $(shell sed -n 's/^.define SPW_VERSION "\(.*\)"$$/\1/p' include/spillway.h)
SONAME := libspillway.so.1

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
ARCHIVE = rm -f $@ && $(AR) rcsD $@ $(filter %.o,$^)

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

# For the command and the tests, which call more than the header declares.
INTERNALS := $(BUILD)/libinternals.a
$(INTERNALS): $(LIB_OBJECTS)
	@$(ARCHIVE)

# One object, in which only the header's functions stay global. Like the shared library, it has
# a private CUDA runtime. With -flto, gcc must be told to make it machine code.
MACHINE_CODE = $(if $(findstring clang,$(shell $(CC) --version)),,-flinker-output=nolto-rel)
$(BUILD)/obj/spillway.o: $(LIB_OBJECTS)
	@echo "  LINK  $@"
	@$(CC) $(CFLAGS) $(if $(filter -flto%,$(CFLAGS)),$(MACHINE_CODE)) -r -nostdlib \
	    -Wl,--force-group-allocation $^ $(filter %.a,$(CUDA_LIBS)) -o $@
	@$(OBJCOPY) --localize-hidden --wildcard --keep-global-symbol='spw_*' $@

$(BUILD)/libspillway.a: $(BUILD)/obj/spillway.o
	@$(ARCHIVE)

$(BUILD)/$(SONAME): $(LIB_OBJECTS) src/libspillway.map
	@echo "  LINK  $@"
	@$(LINK) -shared -Wl,-soname,$(@F),--version-script,src/libspillway.map \
	    $(LIB_OBJECTS) $(CUDA_LIBS) $(LIBS) -o $@

$(BUILD)/libspillway.so: $(BUILD)/$(SONAME)
	@ln -sf $(<F) $@

$(BUILD)/spillway: $(TOOL_OBJECTS) $(INTERNALS)
	@echo "  LINK  $@"
	@$(LINK) $^ $(CUDA_LIBS) $(LIBS) $(TOOL_LIBS) -o $@

include packaging/packaging.mk
include tests/tests.mk
include tests/fuzz/fuzz.mk
include tests/install/install.mk
include tests/promises/promises.mk
include bench/bench.mk
include contrib/python/python.mk
include contrib/python/lmcache.mk
include tests/docs/docs.mk
include tools/lint.mk
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
