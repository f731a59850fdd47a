/*
 * Runs tests on each kind of device with memory. They know only the real CUDA API, so the same
 * object runs on the fake runtime and on a GPU. Where CUDA is unusable its groups are skipped, or
 * fail if SPILLWAY_REQUIRE_GPU is set.
 */
#ifndef TESTS_DEVICE_EACH_KIND_H
#define TESTS_DEVICE_EACH_KIND_H

#include "device/device_rig.h"

/* What the running test works on. */
extern enum spw_device_kind kind;
extern struct device_rig rig;
extern void *stream; /* the caller's; NULL unless the kind is cuda */

int each_kind_set_up(void **state);
int each_kind_tear_down(void **state);

#define TEST(function) \
    cmocka_unit_test_setup_teardown(function, each_kind_set_up, each_kind_tear_down)

/* The caller's own work: a copy on its stream that starts late. */
void launch_copy(void *to, const void *from, uint64_t size_bytes, uintptr_t delay_us);

struct test_group {
    const struct CMUnitTest *tests;
    size_t count;
};

/* Returns how many tests failed. */
int run_on_each_kind(struct test_group every_kind, struct test_group with_streams);

#define TEST_GROUP(tests) ((struct test_group){tests, SPW_COUNT(tests)})

#if SPW_WITH_CUDA
#include <cuda_runtime_api.h>

#define assert_cuda(call) assert_int_equal((call), cudaSuccess)
#define RUN_ON_EACH_KIND(every_kind, with_streams) \
    run_on_each_kind(TEST_GROUP(every_kind), TEST_GROUP(with_streams))
#else
#define RUN_ON_EACH_KIND(every_kind, with_streams) \
    run_on_each_kind(TEST_GROUP(every_kind), (struct test_group){0})
#endif

#endif
