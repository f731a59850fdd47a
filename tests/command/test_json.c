#include "json.h"
#include "support/test.h"

static void a_huge_whole_number_keeps_its_sign(void **state)
{
    json_t *largest_exact = report_whole(INT64_MAX), *larger = report_whole(UINT64_C(1) << 63);

    assert_int_equal(json_integer_value(largest_exact), INT64_MAX);
    assert_true(json_number_value(larger) == 0x1p63);
    json_decref(largest_exact);
    json_decref(larger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_huge_whole_number_keeps_its_sign),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
