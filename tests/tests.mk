# Each tests/PART/test_NAME.c is one cmocka program. Every other source under tests/ is a helper
# or a double, and is linked where it is needed. That includes the fake CUDA runtime.

TEST_SOURCES := $(filter-out tests/vm/%,$(call sources,tests/*/test_*.c))
TESTS := $(patsubst %.c,$(BUILD)/%,$(TEST_SOURCES))
suites = $(foreach suite,$(1),$(filter $(BUILD)/tests/$(suite)/%,$(TESTS)))
programs = $(patsubst %,$(BUILD)/tests/%,$(1))

# ThreadSanitizer would find nothing in these: they have one thread, or repeat others at full size.
ifeq ($(SANITIZE),thread)
TESTS := $(filter-out $(call suites,config format plan rank store) \
    $(call programs,layout/test_algorithms layout/test_exact layout/test_conflicts) \
    $(call programs,$(addprefix command/test_,bench_pool exports models picture schedule timelines)),$(TESTS))
endif

TEST_FLAGS := -Itests -Itools -Wno-unused-parameter -Wno-missing-prototypes -Wno-conversion \
    -DBUILD_DIR='"$(BUILD)"'
TEST_ARCHIVES := $(BUILD)/tests/libsupport.a $(BUILD)/tests/libtool.a $(INTERNALS)

$(BUILD)/obj/tests/%.o: LOCAL_FLAGS := $(TEST_FLAGS)

$(BUILD)/tests/libsupport.a: $(call objects,$(filter-out $(wildcard tests/*/test_*.c),\
    $(wildcard tests/*/*.c)))
	@mkdir -p $(@D) && $(ARCHIVE)

$(BUILD)/tests/libtool.a: $(filter-out %/main.o,$(TOOL_OBJECTS))
	@mkdir -p $(@D) && $(ARCHIVE)

# A test intercepts a function by defining __wrap_NAME, or by naming a double that does in
# a line such as "/* doubles: support/heap */".
doubles = $(patsubst %,$(BUILD)/obj/tests/%.o,$(shell sed -n 's|^/\* doubles: \(.*\) \*/$$|\1|p' $(1)))
wraps = $$(nm --defined-only $(1) | sed -n 's/.* T __wrap_/-Wl,--wrap=/p')

$(BUILD)/tests/%: $(BUILD)/obj/tests/%.o $(TEST_ARCHIVES)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $< $(call doubles,tests/$*.c) $(call wraps,$< $(call doubles,tests/$*.c)) \
	    -Wl,--start-group $(TEST_ARCHIVES) -Wl,--end-group $(LIBS) $(TOOL_LIBS) -lcmocka -o $@

ifeq ($(CUDA),1)
# The device suite once more, against the real runtime. It skips the GPU where there is none.
GPU_SUITE := $(patsubst %,$(BUILD)/tests/%-on-gpu,conformance lanes cuda_serving cuda_stopwatch \
    cuda_caching)
$(GPU_SUITE): $(BUILD)/tests/%-on-gpu: $(BUILD)/obj/tests/device/test_%.o \
    $(call objects,tests/device/device_rig.c tests/device/each_kind.c) $(INTERNALS)
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ $(CUDA_LIBS) $(LIBS) -lcmocka -o $@

FAKE_COMMAND := $(BUILD)/tests/spillway-on-fake-cuda
$(FAKE_COMMAND): $(TOOL_OBJECTS) $(INTERNALS) $(BUILD)/tests/libsupport.a
	@echo "  LINK  $@"
	@$(LINK) $(TOOL_OBJECTS) -Wl,--start-group $(filter %.a,$^) -Wl,--end-group \
	    $(LIBS) $(TOOL_LIBS) -o $@
endif

# Examples link as a user's program would, and check their own results.
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(wildcard contrib/examples/*.c))
$(BUILD)/contrib/%: $(BUILD)/obj/contrib/%.o $(BUILD)/libspillway.so
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $< -L$(BUILD) -Wl,-rpath,'$$ORIGIN/../..' -lspillway -o $@

SOAK_TIME ?= 10m
$(BUILD)/tests/soak/test_soak: | $(BUILD)/tests/soak/soak

.PHONY: soak
soak: $(BUILD)/tests/soak/soak
	@$< '$(SOAK_TIME)' $(SOAK_SEED)

.PHONY: test test-programs
test-programs: all $(TESTS) $(GPU_SUITE) $(FAKE_COMMAND) $(EXAMPLES)

test: test-programs
	@tests/run.sh $(TESTS) $(GPU_SUITE) $(EXAMPLES)

$(BUILD)/tests/confine: $(BUILD)/obj/tests/confine.o $(BUILD)/obj/tests/support/sandbox.o
	@mkdir -p $(@D)
	@echo "  LINK  $@"
	@$(LINK) $^ -o $@

# The tests that ask anything of the system run in the container. Those that set up arenas and
# rings also run with io_uring allowed, where the memlock limit refuses its buffers.
USER_TESTS := $(filter-out %/test_models %/test_layout %/test_schedule %/test_exports %/test_picture,\
    $(call suites,command disk doctor host manager swap transfer weights)) $(EXAMPLES) \
    $(call programs,cache/test_persistence)
CONTAINER_TESTS := $(USER_TESTS) $(call suites,device pool replan tune) $(call programs,\
    cache/test_blocks record/test_recording runtime/test_frames runtime/test_lending \
    runtime/test_disk_faults runtime/test_stalls)

.PHONY: test-confined
test-confined: all $(BUILD)/tests/confine $(CONTAINER_TESTS) $(FAKE_COMMAND)
	@tests/run_confined.sh $(BUILD) user $(USER_TESTS)
	@tests/run_confined.sh $(BUILD) container $(CONTAINER_TESTS)

# The programs of tests/vm run only in the guest. VM_KERNEL is the Debian meta package to boot.
VM_KERNEL ?= linux-image-cloud-amd64
VM_TESTS ?= $(patsubst %.c,$(BUILD)/%,$(sort $(wildcard tests/vm/test_*.c)))

.PHONY: test-vm vm-tools
vm-tools: | $(filter setup,$(MAKECMDGOALS))
	@tools/setup.sh qemu-system-x86 busybox-static e2fsprogs fdisk

build/vm/$(VM_KERNEL)/vmlinuz: | vm-tools
	@tests/vm/fetch_kernel.sh $(VM_KERNEL) $(@D)

test-vm: build/vm/$(VM_KERNEL)/vmlinuz $(BUILD)/spillway $(VM_TESTS) | vm-tools
	@tests/vm/pack.sh $(<D)/initrd $(<D) $(BUILD)/spillway $(VM_TESTS)
	@tests/vm/boot.sh $< $(<D)/initrd $(VM_TESTS)
