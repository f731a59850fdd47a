/* The faults that the checking mode can name, which no sound plan shows. */
#include "plan/extents.h"
#include "support/test.h"

static const struct spw_tensor_extent source = {
    .name = "a", .start = 1000, .size_bytes = 100, .room_start = 900, .room_bytes = 200};

static int check_beside_source(struct spw_tensor_extent other)
{
    struct spw_tensor_extent items[] = {other, source};

    return spw_extents_check(&(struct spw_extents){.list = {items, 2, 2}});
}

static struct spw_tensor_extent other_at(uintptr_t start, uint64_t size_bytes)
{
    return (struct spw_tensor_extent){.name = "b",
                                      .tensor = 1,
                                      .start = start,
                                      .size_bytes = size_bytes,
                                      .room_start = 500,
                                      .room_bytes = 1000};
}

static void tensors_may_touch_but_not_overlap(void **state)
{
    assert_ok(check_beside_source(other_at(1100, 10)));
    assert_ok(check_beside_source(other_at(990, 10)));
    assert_fails(check_beside_source(other_at(1099, 10)), -EFAULT, "'b' overlaps 'a' from byte 99");
    assert_fails(check_beside_source(other_at(990, 11)), -EFAULT, "'a' overlaps 'b' from byte 10");
}

static void a_tensor_keeps_to_its_room_and_its_lifetime(void **state)
{
    struct spw_tensor_extent late = other_at(500, 10);

    assert_ok(check_beside_source(other_at(1490, 10)));
    assert_fails(check_beside_source(other_at(1490, 11)), -EFAULT, "11 bytes of 'b' are outside");
    assert_fails(check_beside_source(other_at(499, 10)), -EFAULT, "10 bytes of 'b' are outside");
    late.is_untimely = true;
    assert_fails(check_beside_source(late), -EFAULT, "'b' is live outside its planned lifetime");
}

static void a_view_keeps_to_its_source(void **state)
{
    assert_ok(check_beside_source(spw_view_extent(&source, "v", 1, 1000, 100)));
    assert_fails(check_beside_source(spw_view_extent(&source, "v", 1, 1001, 100)), -EFAULT,
                 "the view 'v' is outside its source 'a'");
    assert_fails(check_beside_source(spw_view_extent(&source, "v", 1, 999, 10)), -EFAULT,
                 "the view 'v' is outside");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tensors_may_touch_but_not_overlap),
        cmocka_unit_test(a_tensor_keeps_to_its_room_and_its_lifetime),
        cmocka_unit_test(a_view_keeps_to_its_source),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
