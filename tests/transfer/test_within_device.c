/* Copies from one place on the device to another. */
#include "manager/manager.h"
#include "run/pattern.h"
#include "support/rig.h"
#include "transfer/carry.h"

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

/* More than a chunk. */
#define HALF_BYTES (5 * SPW_MIB)

static char *view_of(const char *kind, char *memory)
{
#if SPW_WITH_CUDA
    if (!strcmp(kind, "cuda"))
        return fake_cuda_view(memory);
#endif
    return memory;
}

static void any_range_moves_and_no_link_counts_it(void **state)
{
    static const uint64_t sizes_bytes[] = {1, 4097, 300001, HALF_BYTES - 200};
    static char expected[2 * HALF_BYTES];
    spw_manager *manager =
        open_manager("device.kind=%s device.size=10M host.size=0", (const char *)*state);
    struct spw_reservation span;
    uint64_t seed = 1;

    assert_ok(spw_tier_reserve(&manager->tiers[SPW_TIER_DEVICE], sizeof expected, &span));
    char *view = view_of(*state, span.start.memory);
    pattern_write(view, seed, 0, sizeof expected);
    memcpy(expected, view, sizeof expected);
    for (size_t i = 0; i < SPW_COUNT(sizes_bytes); i++) {
        uint64_t from = i % 2 * HALF_BYTES + random_below(&seed, 200);
        uint64_t to = (i + 1) % 2 * HALF_BYTES + random_below(&seed, 200);

        memcpy(expected + to, expected + from, sizes_bytes[i]);
        assert_ok(spw_carry(manager->mover, "t", spw_endpoint_at(span.start, from),
                            spw_endpoint_at(span.start, to), sizes_bytes[i]));
        assert_int_equal(memcmp(view, expected, sizeof expected), 0);
    }
    assert_int_equal(manager_number(manager, "to_device.bytes"), 0);
    assert_int_equal(manager_number(manager, "to_device.busy_ns"), 0);
    assert_int_equal(manager_number(manager, "from_device.bytes"), 0);
    spw_tier_release(&manager->tiers[SPW_TIER_DEVICE], &span);
    spw_manager_close(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(any_range_moves_and_no_link_counts_it, "emulated"),
#if SPW_WITH_CUDA
        cmocka_unit_test_prestate(any_range_moves_and_no_link_counts_it, "cuda"),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
