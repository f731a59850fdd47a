#include "base/direct_buffer.h"
#include "base/numbers.h"
#include "support/mappings.h"
#include "support/test.h"

static void a_forked_child_does_not_inherit_it(void **state)
{
    char *buffer = spw_direct_buffer_map(5000);

    assert_int_equal((uintptr_t)buffer % SPW_SECTOR_BYTES, 0);
    assert_int_equal(buffer[4999], 0);
    assert_true(is_kept_from_children(buffer));
    assert_true(is_kept_from_children(buffer + 4999));
    assert_false(is_kept_from_children(&buffer));

    spw_direct_buffer_unmap(buffer, 5000);
    assert_false(is_mapped(buffer));
}

static void a_refusal_names_the_size(void **state)
{
    assert_null(spw_direct_buffer_map(SPW_TIB << 20));
    assert_contains(spw_last_error(), "out of memory for an I/O buffer of 1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_forked_child_does_not_inherit_it),
        cmocka_unit_test(a_refusal_names_the_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
