/* Visitors hear of every region once as it comes, and once as it leaves. */
#include "pool/pool_rig.h"

static struct region_list first, second;

static void open_with_regions(int count)
{
    first = second = (struct region_list){0};
    open_pool(8 * SPW_MIB, "pool.region_size=1M");
    while (count--)
        allocate(SPW_MIB, NULL);
}

static void assert_lists(size_t first_count, size_t second_count)
{
    assert_int_equal(first.count, first_count);
    assert_int_equal(second.count, second_count);
    assert_int_equal(first.mistake_count + second.mistake_count, 0);
}

static void visitors_follow_regions_until_the_pool_closes(void **state)
{
    open_with_regions(2);
    assert_ok(spw_pool_add_visitor(pool, watch_regions, &first));
    assert_lists(2, 0);
    char *block = allocate(3 * SPW_MIB, NULL);
    assert_true(regions_hold(&first, block, 3 * SPW_MIB));
    assert_ok(spw_pool_add_visitor(pool, watch_regions, &second));
    assert_lists(3, 3);
    assert_ok(spw_pool_free(pool, block));
    assert_lists(3, 3);
    assert_ok(spw_pool_trim(pool));
    assert_lists(2, 2);
    assert_false(regions_hold(&second, block, 1));
    close_pool(NULL);
    assert_lists(0, 0);
}

static int touch_leaving_region(void *count, enum spw_region_event event, void *start,
                                uint64_t size_bytes)
{
    if (event == SPW_REGION_TAKEN)
        return 1;
    stamp(start, size_bytes, 1);
    ++*(int *)count;
    return -EIO;
}

static void a_region_is_still_there_as_it_leaves_and_cannot_be_kept(void **state)
{
    static int count;

    count = 0;
    open_with_regions(0);
    assert_ok(spw_pool_add_visitor(pool, touch_leaving_region, &count));
    assert_ok(try_size(100, NULL));
    assert_ok(spw_pool_trim(pool));
    assert_int_equal(tier_reserved_bytes(), 0);
    assert_ok(try_size(100, NULL));
    close_pool(NULL);
    assert_int_equal(count, 2);
}

static void a_visitor_that_refuses_an_existing_region_is_not_added(void **state)
{
    open_with_regions(3);
    first = (struct region_list){.refuses_nth = 3, .refusal = -EPERM};
    assert_fails(spw_pool_add_visitor(pool, watch_regions, &first), -EPERM, "visitor refused");
    assert_lists(0, 0);
    allocate(SPW_MIB, NULL);
    close_pool(NULL);
    assert_lists(0, 0);
    assert_int_equal(first.taken_count, 3);
}

static void a_refusal_fails_the_call_that_brought_the_region(void **state)
{
    /* No refusal may pass for a lack of room, which the pool would wait out. */
    static const struct {
        int given, reported;
    } refusals[] = {
        {-EPERM, -EPERM}, {-EAGAIN, -EIO}, {-ETIMEDOUT, -EIO}, {-E2BIG, -EIO}, {-ENOMEM, -EIO}};

    open_with_regions(1);
    assert_ok(spw_pool_add_visitor(pool, watch_regions, &first));
    assert_ok(spw_pool_add_visitor(pool, watch_regions, &second));
    for (size_t i = 0; i < 2 * SPW_COUNT(refusals); i++) {
        second.refuses_nth = second.taken_count + 1;
        second.refusal = refusals[i / 2].given;
        assert_fails(try_size(i % 2 ? 100 : SPW_MIB, REQUEST(.timeout_ns = SPW_FOREVER)),
                     refusals[i / 2].reported, "a visitor refused a region of 1 MiB");
        assert_lists(1, 1);
        assert_int_equal(tier_reserved_bytes(), SPW_MIB);
    }
    assert_ok(try_size(100, NULL));
    assert_lists(2, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        POOL_TEST(visitors_follow_regions_until_the_pool_closes),
        POOL_TEST(a_region_is_still_there_as_it_leaves_and_cannot_be_kept),
        POOL_TEST(a_visitor_that_refuses_an_existing_region_is_not_added),
        POOL_TEST(a_refusal_fails_the_call_that_brought_the_region),
    };

    return run_on_each_site(tests, SPW_COUNT(tests));
}
