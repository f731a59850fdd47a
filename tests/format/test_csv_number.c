#include "format/csv_number.h"

#include "support/test.h"

static void a_number_is_read_in_any_form_that_keeps_all_of_it(void **state)
{
    static const struct {
        const char *text;
        int64_t value;
    } cases[] = {
        {"0", 0},
        {"-0", 0},
        {"+007", 7},
        {"\u221212", -12},
        {"1024.0", 1024},
        {"1024,00", 1024},
        {"-3.0", -3},
        {"1e3", 1000},
        {"1.5e9", 1500000000},
        {"1e+12", 1000000000000},
        {"1E+06", 1000000},
        {"0.00E+00", 0},
        {"1.048576E+06", 1048576},
        {"1.048576000000000000e+06", 1048576},
        {"9007199254740991.0", 9007199254740991},
        {"9223372036854775807", INT64_MAX},
        {"-9223372036854775808", INT64_MIN},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        int64_t value;

        assert_ok(spw_csv_parse_integer(cases[i].text, &value));
        assert_int_equal(value, cases[i].value);
    }
}

static void what_could_be_misread_is_refused_with_the_cause(void **state)
{
    static const char *const cases[][2] = {
        {"1.23457E+11", "rounded"},
        {"1.2E+11", "rounded"},
        {"1.05E+06", "rounded"},
        {"1.04858e+06", "rounded"},
        {"9007199254740992.0", "rounded"},
        {"1.5", "not a whole number"},
        {"1.000", "ambiguous"},
        {"1,000", "ambiguous"},
        {"1 024", "without separators"},
        {"9223372036854775808", "overflows"},
        {"-9223372036854775809", "overflows"},
        {"18446744073709551617", "overflows"},
        {"1e400", "overflows"},
        {"0x10", "follows the number"},
        {"4K", "follows the number"},
        {"-", "not a number"},
        {"--1", "not a number"},
        {"-+1", "not a number"},
        {"#REF!", "not a number"},
        {"", "empty"},
    };
    int64_t value;
    uint64_t natural;

    for (size_t i = 0; i < SPW_COUNT(cases); i++)
        assert_fails(spw_csv_parse_integer(cases[i][0], &value), -EINVAL, cases[i][1]);
    assert_fails(spw_csv_parse_natural("-1", &natural), -EINVAL, "negative");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_number_is_read_in_any_form_that_keeps_all_of_it),
        cmocka_unit_test(what_could_be_misread_is_refused_with_the_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
