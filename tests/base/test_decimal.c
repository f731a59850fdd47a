#include "base/decimal.h"

#include <inttypes.h>
#include <stdio.h>

#include "support/test.h"

static uint64_t whole(const char *text)
{
    uint64_t value;

    assert_ok(spw_parse_whole(text, &value));
    return value;
}

static uint64_t thousandths(const char *text)
{
    uint64_t value;

    assert_ok(spw_parse_scaled(text, 1000, &value));
    return value;
}

static void whole_numbers_take_any_exact_spelling(void **state)
{
    assert_int_equal(whole("+12"), 12);
    assert_int_equal(whole("0000000000000000000000000012"), 12);
    assert_int_equal(whole("12."), 12);
    assert_int_equal(whole("1200e-2"), 12);
    assert_int_equal(whole("1.024E+3"), 1024);
    assert_int_equal(whole("0.000"), 0);
    assert_int_equal(whole("0e99999999999999999999"), 0);
}

static void huge_numbers_saturate(void **state)
{
    assert_int_equal(whole("18446744073709551614"), UINT64_MAX - 1);
    assert_int_equal(whole("18446744073709551616"), UINT64_MAX);
    assert_int_equal(whole("1e99999999999999999999"), UINT64_MAX);
    assert_int_equal(thousandths("18446744073709552"), UINT64_MAX);
}

static void scaling_rounds_to_the_nearest(void **state)
{
    assert_int_equal(thousandths("1.000"), 1000);
    assert_int_equal(thousandths("0.00049999999999999999999999"), 0);
    assert_int_equal(thousandths("0.0005"), 1);
    assert_int_equal(thousandths("11.263999999999999"), 11264);
    assert_int_equal(thousandths("1e-99999999999999999999"), 0);
}

static void anything_else_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {".", "not a number"},   {"inf", "not a number"},
        {"+-1", "not a number"}, {"-3", "negative"},
        {"1e", "'e' follows"},   {"1e+", "'e+' follows"},
        {"2.5", "not a whole"},  {"1e-30", "not a whole"},
        {"12.000", "ambiguous"}, {"2,5", "write a whole number"},
    };
    uint64_t value;

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_fails(spw_parse_whole(cases[i][0], &value), -EINVAL, cases[i][1]);
}

static void products_agree_with_wide_arithmetic(void **state)
{
    uint64_t seed = 2;

    for (int round = 0; round < 20000; round++) {
        uint64_t digits = random_next(&seed) >> random_below(&seed, 64);
        uint64_t factor = 1 + (random_next(&seed) >> (4 + random_below(&seed, 60)));
        int places = (int)random_below(&seed, 30);
        __uint128_t product = (__uint128_t)digits * factor, divisor = 1;
        struct spw_decimal number;
        char text[40];
        bool exact;

        for (int i = 0; i < places; i++)
            divisor *= 10;
        snprintf(text, sizeof text, "%" PRIu64 "e-%d", digits, places);
        assert_ok(spw_decimal_scan(text, &number));
        assert_int_equal(spw_decimal_times(&number, factor, &exact),
                         product / divisor > UINT64_MAX ? UINT64_MAX : product / divisor);
        assert_int_equal(exact, product % divisor == 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_take_any_exact_spelling),
        cmocka_unit_test(huge_numbers_saturate),
        cmocka_unit_test(scaling_rounds_to_the_nearest),
        cmocka_unit_test(anything_else_is_refused),
        cmocka_unit_test(products_agree_with_wide_arithmetic),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
