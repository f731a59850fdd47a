#include "plan/profile.h"
#include "support/test.h"

static void peaks_match_a_plain_array_also_round_the_boundary(void **state)
{
    for (uint64_t number = 0; number < 200; number++) {
        uint64_t seed = number, bytes[40] = {0};
        uint32_t count = 1 + random_below(&seed, SPW_COUNT(bytes));
        struct spw_profile profile;

        assert_ok(spw_profile_init(&profile, count));
        for (int turn = 0; turn < 100; turn++) {
            uint32_t first = random_below(&seed, count + 1),
                     end = first + random_below(&seed, count + 1);
            uint64_t added_bytes = turn % 2 * random_below(&seed, 1000), peak_bytes = 0;

            for (uint32_t step = first; step < end; step++)
                peak_bytes = spw_max(peak_bytes, bytes[step % count] += added_bytes);
            spw_profile_add(&profile, first, end, added_bytes);
            assert_int_equal(spw_profile_peak(&profile, first, end), peak_bytes);
        }
        spw_profile_free(&profile);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peaks_match_a_plain_array_also_round_the_boundary),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
