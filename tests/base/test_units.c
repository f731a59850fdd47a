#include "base/units.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/test.h"

static uint64_t size_of(const char *text)
{
    uint64_t bytes;

    assert_ok(spw_parse_size(text, &bytes));
    return bytes;
}

static uint64_t bandwidth_of(const char *text)
{
    uint64_t bytes_per_s;

    assert_ok(spw_parse_bandwidth(text, &bytes_per_s));
    return bytes_per_s;
}

static void sizes_print_in_the_largest_unit(void **state)
{
    assert_string_equal(SPW_SIZE(0), "0 B");
    assert_string_equal(SPW_SIZE(1023), "1023 B");
    assert_string_equal(SPW_SIZE(64 * SPW_KIB), "64 KiB");
    assert_string_equal(SPW_SIZE(3 * SPW_GIB / 2), "1.50 GiB");
    assert_string_equal(SPW_SIZE(UINT64_MAX), "16.00 EiB");
}

static void only_a_bare_b_after_the_prefix_makes_a_unit_decimal(void **state)
{
    assert_int_equal(size_of("3k"), 3072);
    assert_int_equal(size_of("3KiB"), 3072);
    assert_int_equal(size_of("3Ki"), 3072);
    assert_int_equal(size_of("3kB"), 3000);
    assert_int_equal(size_of("3KB"), 3000);
    assert_int_equal(size_of("2 mib"), 2 * SPW_MIB);
    assert_int_equal(size_of("2Gb"), 2000000000);
    assert_int_equal(size_of("2T"), 2 * SPW_TIB);
    assert_int_equal(size_of("2TB"), 2000000000000);
    assert_int_equal(size_of("7B"), 7);
    assert_int_equal(size_of(" 7\u00a0bytes\t"), 7);
    assert_int_equal(size_of("0"), 0);
    assert_int_equal(size_of("0.0G"), 0);
}

static void fractions_are_exact_and_round_down(void **state)
{
    assert_int_equal(size_of("1.5G"), 3 * SPW_GIB / 2);
    assert_int_equal(size_of("1.500G"), 3 * SPW_GIB / 2);
    assert_int_equal(size_of(".5k"), 512);
    assert_int_equal(size_of("0.1K"), 102);
    assert_int_equal(size_of("4.35GB"), 4350000000);
    assert_int_equal(size_of("4096.0"), 4096);
    assert_int_equal(size_of("1e9"), 1000000000);
    assert_int_equal(size_of("1024T"), SPW_MAX_SIZE_BYTES);
    assert_int_equal(size_of("1023.99999999999999999999999999T"), SPW_MAX_SIZE_BYTES - 1);
}

static void doubtful_sizes_are_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"G", "not a number"},
        {"nan", "not a number"},
        {"-1G", "negative"},
        {"1,5G", "write 1.5G"},
        {"1,024", "thousands without separators"},
        {"1,048,576", "the digits without separators"},
        {"1,024.5K", "the digits without separators"},
        {"1 024", "without separators"},
        {"1_024", "without separators"},
        {"1.024.000", "without separators"},
        {"1.000", "ambiguous"},
        {"1.5", "add a unit"},
        {"0.0001K", "less than one byte"},
        {"0x10", "'x10' is not a unit"},
        {"50%", "'%' is not a unit"},
        {"1G/s", "'G/s' is not a unit"},
        {"1Gbit", "'Gbit' is not a unit"},
        {"1125899906842625", "1024 TiB"},
        {"16777216T", "1024 TiB"},
        {"18446744073709551617", "1024 TiB"},
        {"1e99999999999999999999", "1024 TiB"},
    };
    uint64_t bytes = 7;

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_fails(spw_parse_size(cases[i][0], &bytes), -EINVAL, cases[i][1]);
    assert_int_equal(bytes, 7);
}

static void bandwidths_are_positive_and_in_bytes(void **state)
{
    uint64_t bytes_per_s;

    assert_int_equal(bandwidth_of("15.754e9"), 15754000000);
    assert_int_equal(bandwidth_of("3.2GB/s"), 3200000000);
    assert_int_equal(bandwidth_of("3.2 gb/s"), 3200000000);
    assert_int_equal(bandwidth_of("2 GiB/S"), 2 * SPW_GIB);
    assert_int_equal(bandwidth_of("1E+6/s"), 1000000);
    assert_int_equal(bandwidth_of("5712345678.91"), 5712345678);
    assert_fails(spw_parse_bandwidth("0", &bytes_per_s), -EINVAL, "less than one byte per second");
    assert_fails(spw_parse_bandwidth("3.2", &bytes_per_s), -EINVAL, "add a unit");
    assert_fails(spw_parse_bandwidth("10Gb/s", &bytes_per_s), -EINVAL, "bits");
    assert_fails(spw_parse_bandwidth("10Gbps", &bytes_per_s), -EINVAL, "not a unit");
}

/* A count of bytes is a fraction of a KiB, MiB ... that ends within 10, 20 ... decimal places. */
static void any_size_survives_being_written_in_any_unit(void **state)
{
    uint64_t seed = 1;

    for (int round = 0; round < 20000; round++) {
        uint64_t bytes = random_below(&seed, SPW_MAX_SIZE_BYTES) >> random_below(&seed, 50);
        uint64_t power = 1 + random_below(&seed, 4), unit = UINT64_C(1) << 10 * power;
        char text[80];
        int length = snprintf(text, sizeof text, "%" PRIu64 ".", bytes / unit);

        for (uint64_t rest = bytes % unit; rest; rest = rest * 10 % unit)
            text[length++] = (char)('0' + rest * 10 / unit);
        snprintf(text + length, sizeof text - length, "%c", " KMGT"[power]);
        assert_int_equal(size_of(text), bytes);
    }
}

static uint64_t duration_of(const char *text)
{
    uint64_t duration_ns;

    assert_ok(spw_parse_duration(text, &duration_ns));
    return duration_ns;
}

static void durations_add_up_their_parts(void **state)
{
    assert_int_equal(duration_of("0"), 0);
    assert_int_equal(duration_of("2.5"), 2500 * SPW_NS_PER_MS);
    assert_int_equal(duration_of("500ms"), 500 * SPW_NS_PER_MS);
    assert_int_equal(duration_of("1.5S"), 1500 * SPW_NS_PER_MS);
    assert_int_equal(duration_of("2m"), 120 * SPW_NS_PER_S);
    assert_int_equal(duration_of(" 2 minutes "), 120 * SPW_NS_PER_S);
    assert_int_equal(duration_of("1m30s"), 90 * SPW_NS_PER_S);
    assert_int_equal(duration_of("1h 1m 1s 1ms 1\u00b5s 1ns"), 3661001001001);
    assert_int_equal(duration_of("Inf"), SPW_FOREVER);
    assert_int_equal(duration_of("1e30h1s"), SPW_FOREVER);
}

static void doubtful_durations_are_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "empty"},
        {"soon", "not a number"},
        {"-1s", "negative"},
        {"1m-30s", "negative"},
        {"1,5s", "write 1.5s"},
        {"1m30", "has no unit"},
        {"1:30", "':30' is not a unit"},
        {"3months", "'months' is not a unit"},
        {"30s1m", "large to small"},
    };
    uint64_t duration_ns = 7;

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_fails(spw_parse_duration(cases[i][0], &duration_ns), -EINVAL, cases[i][1]);
    assert_int_equal(duration_ns, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sizes_print_in_the_largest_unit),
        cmocka_unit_test(only_a_bare_b_after_the_prefix_makes_a_unit_decimal),
        cmocka_unit_test(fractions_are_exact_and_round_down),
        cmocka_unit_test(doubtful_sizes_are_refused_with_the_cause),
        cmocka_unit_test(bandwidths_are_positive_and_in_bytes),
        cmocka_unit_test(any_size_survives_being_written_in_any_unit),
        cmocka_unit_test(durations_add_up_their_parts),
        cmocka_unit_test(doubtful_durations_are_refused_with_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
