#include "base/histogram.h"
#include "support/test.h"

static void a_limit_is_the_last_duration_of_its_bucket(void **state)
{
    assert_int_equal(spw_bucket_limit_ns(0), SPW_NS_PER_US);
    assert_int_equal(spw_bucket_limit_ns(SPW_BUCKETS - 2), 100 * SPW_NS_PER_S);
    for (unsigned bucket = 0; bucket < SPW_BUCKETS - 1; bucket++) {
        struct spw_histogram histogram = {0};

        spw_histogram_add(&histogram, spw_bucket_limit_ns(bucket));
        spw_histogram_add(&histogram, spw_bucket_limit_ns(bucket) + 1);
        assert_int_equal(histogram.buckets[bucket], 1);
        assert_int_equal(histogram.buckets[bucket + 1], 1);
        assert_int_equal(histogram.sum_ns, 2 * spw_bucket_limit_ns(bucket) + 1);
    }
}

static void one_duration_is_every_percentile(void **state)
{
    static const uint64_t durations_ns[] = {0, 1, 1000, 123456, 3600 * SPW_NS_PER_S};

    assert_int_equal(spw_histogram_percentile(&(struct spw_histogram){0}, 99), 0);
    for (size_t i = 0; i < SPW_COUNT(durations_ns); i++) {
        struct spw_histogram histogram = {0};

        spw_histogram_add(&histogram, durations_ns[i]);
        assert_int_equal(spw_histogram_percentile(&histogram, 50), durations_ns[i]);
        assert_int_equal(spw_histogram_percentile(&histogram, 99), durations_ns[i]);
    }
}

static void percentiles_are_within_a_bucket_of_the_true_ones(void **state)
{
    enum { COUNT = 1000 };

    for (uint64_t round = 0, seed = 0; round < 50; round++) {
        struct spw_histogram histogram = {0};
        uint64_t durations_ns[COUNT];

        for (int i = 0; i < COUNT; i++) {
            durations_ns[i] =
                1000 + random_below(&seed, 1000ull << random_below(&seed, 1 + round / 2));
            spw_histogram_add(&histogram, durations_ns[i]);
        }
        spw_median(durations_ns, COUNT);
        for (unsigned percent = 1; percent <= 100; percent++) {
            uint64_t true_ns = durations_ns[percent * COUNT / 100 - 1];

            assert_in_range(spw_histogram_percentile(&histogram, percent), true_ns / 1.28,
                            true_ns * 1.28);
        }
        assert_int_equal(histogram.max_ns, durations_ns[COUNT - 1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_limit_is_the_last_duration_of_its_bucket),
        cmocka_unit_test(one_duration_is_every_percentile),
        cmocka_unit_test(percentiles_are_within_a_bucket_of_the_true_ones),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
