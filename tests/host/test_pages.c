/* Which pages an arena gets, and when it is refused, on machines made to order. */
/* doubles: host/fake_kernel */
#include "host/fake_kernel.h"
#include "host/opening.h"

#define POOL_2M "/sys/kernel/mm/hugepages/hugepages-2048kB"

static void auto_takes_the_largest_page_that_wastes_little(void **state)
{
    static const struct {
        uint64_t size_bytes;
        enum spw_pages pages;
        uint64_t mapped_bytes;
    } cases[] = {
        {64 * SPW_KIB, SPW_PAGES_4K, 64 * SPW_KIB},
        {2 * SPW_MIB, SPW_PAGES_2M, 2 * SPW_MIB},
        {31 * SPW_MIB, SPW_PAGES_4K, 31 * SPW_MIB},
        {33 * SPW_MIB, SPW_PAGES_2M, 34 * SPW_MIB},
        {992 * SPW_MIB, SPW_PAGES_2M, 992 * SPW_MIB},
        {993 * SPW_MIB, SPW_PAGES_1G, SPW_GIB},
        {SPW_GIB + 1, SPW_PAGES_2M, SPW_GIB + 2 * SPW_MIB},
    };

    kernel.populates_nothing = true;
    fake_pool(SPW_GIB, 4, 0);
    fake_pool(2 * SPW_MIB, 1024, 0);
    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        assert_ok(open_strictly(cases[i].size_bytes, SPW_PAGES_AUTO, SPW_NO_NODE));
        assert_int_equal(arena.pages, cases[i].pages);
        assert_int_equal(arena.mapped_bytes, cases[i].mapped_bytes);
        assert_int_equal(kernel.mapped_bytes, cases[i].mapped_bytes);
        assert_int_equal(arena.huge_bytes, arena.pages == SPW_PAGES_4K ? 0 : arena.mapped_bytes);
    }
    spw_arena_close(&arena);
    assert_nothing_mapped();
}

static void only_an_explicit_1g_makes_2m_a_fallback(void **state)
{
    kernel.populates_nothing = true;
    fake_pool(2 * SPW_MIB, 512, 0);
    assert_ok(open_strictly(SPW_GIB, SPW_PAGES_AUTO, 0));
    assert_int_equal(arena.pages, SPW_PAGES_2M);

    assert_ok(open_arena(SPW_GIB, SPW_PAGES_1G, 0)); /* as with base pages of 64 KiB */
    assert_fallback("host.pages", "not 1g: this kernel has no hugetlb pages of 1 GiB");

    fake_pool(SPW_GIB, 0, 0);
    assert_ok(open_arena(SPW_GIB, SPW_PAGES_1G, 0));
    assert_int_equal(arena.pages, SPW_PAGES_2M);
    assert_fallback("host.pages", "has 2m pages, not 1g: it needs 1 hugetlb page of 1 GiB");
}

static void thp_in_place_of_hugetlb_is_a_fallback(void **state)
{
    kernel.thp_bytes = 8 * SPW_MIB;
    fake_pool(2 * SPW_MIB, 100, 3);
    assert_ok(open_arena(8 * SPW_MIB, SPW_PAGES_AUTO, 1));
    assert_int_equal(arena.pages, SPW_PAGES_THP);
    assert_int_equal(arena.huge_bytes, 8 * SPW_MIB);
    assert_fallback("host.pages", "needs 4 hugetlb pages of 2 MiB and node 1 has 3 free");
    assert_fallback("host.pages", "add 1 to /sys/devices/system/node/node1/hugepages/"
                                  "hugepages-2048kB/nr_hugepages, or set host.pages to thp");

    assert_fails(open_strictly(8 * SPW_MIB, SPW_PAGES_AUTO, 1), -ENOTSUP, "node 1 has 3 free");
    assert_nothing_mapped();
}

static void stepping_all_the_way_down_is_one_fallback(void **state)
{
    kernel.thp_bytes = 0;
    assert_ok(open_arena(3 * SPW_MIB, SPW_PAGES_1G, SPW_NO_NODE));
    assert_int_equal(arena.pages, SPW_PAGES_4K);
    assert_int_equal(arena.mapped_bytes, 3 * SPW_MIB);
    assert_int_equal(kernel.mapped_bytes, 3 * SPW_MIB);
    assert_fallback("host.pages", "has 4k pages, not 1g");
}

static void thp_is_judged_by_what_the_kernel_gave(void **state)
{
    kernel.thp_bytes = 14 * SPW_MIB;
    assert_ok(open_strictly(16 * SPW_MIB, SPW_PAGES_THP, SPW_NO_NODE));
    assert_int_equal(arena.huge_bytes, 14 * SPW_MIB);

    kernel.thp_bytes = 12 * SPW_MIB;
    assert_ok(open_arena(16 * SPW_MIB, SPW_PAGES_THP, SPW_NO_NODE));
    assert_int_equal(arena.pages, SPW_PAGES_THP);
    assert_fallback("host.pages", "only 12 MiB of the host arena's 16 MiB");

    kernel.thp_bytes = 0;
    assert_ok(open_arena(16 * SPW_MIB, SPW_PAGES_THP, SPW_NO_NODE));
    assert_int_equal(arena.pages, SPW_PAGES_4K);
    assert_fallback("host.pages", "only 0 B of");
}

static void hugetlb_needs_no_smaps_to_be_believed(void **state)
{
    kernel.hides_smaps = true;
    fake_pool(2 * SPW_MIB, 2, 0);
    assert_ok(open_strictly(4 * SPW_MIB, SPW_PAGES_2M, SPW_NO_NODE));
    assert_int_equal(arena.huge_bytes, 4 * SPW_MIB);
}

static void reserved_pages_are_not_free_but_overcommit_is(void **state)
{
    fake_pool(2 * SPW_MIB, 4, 0);
    fake_file(POOL_2M "/resv_hugepages", "3\n");
    assert_fails(open_strictly(8 * SPW_MIB, SPW_PAGES_2M, SPW_NO_NODE), -ENOTSUP,
                 "the machine has 1 free");

    fake_file(POOL_2M "/nr_overcommit_hugepages", "4\n");
    fake_file(POOL_2M "/surplus_hugepages", "1\n");
    assert_ok(open_strictly(8 * SPW_MIB, SPW_PAGES_2M, SPW_NO_NODE));
    assert_int_equal(open_strictly(10 * SPW_MIB, SPW_PAGES_2M, SPW_NO_NODE), -ENOTSUP);
}

static void check_that_a_lying_pool_is_left_for_ordinary_pages(const char *cause)
{
    fake_pool(2 * SPW_MIB, 0, 4);
    assert_ok(open_arena(8 * SPW_MIB, SPW_PAGES_2M, 1));
    assert_true(arena.pages == SPW_PAGES_THP || arena.pages == SPW_PAGES_4K);
    assert_int_equal(kernel.mapped_bytes, 8 * SPW_MIB);
    assert_int_equal(kernel.bound_node, 1);
    assert_fallback("host.pages", cause);
    memset(arena.base, 1, arena.mapped_bytes);
}

static void a_pool_emptied_before_mapping_is_a_fallback(void **state)
{
    kernel.hugetlb_mmap_fails = true;
    check_that_a_lying_pool_is_left_for_ordinary_pages("cannot map 8 MiB");
}

static void a_pool_that_runs_dry_raises_no_sigbus(void **state)
{
    kernel.hugetlb_lost_bytes = 2 * SPW_MIB;
    check_that_a_lying_pool_is_left_for_ordinary_pages("ran out of pages");
}

static void nor_does_it_before_linux_5_14(void **state)
{
    kernel.populate_error = EINVAL;
    a_pool_that_runs_dry_raises_no_sigbus(state);
}

static void free_hugetlb_pages_count_when_memory_is_low(void **state)
{
    fake_memory_available(SPW_MIB);
    fake_node_memory(1, SPW_MIB, 0);
    fake_pool(2 * SPW_MIB, 100, 4);
    assert_ok(open_strictly(8 * SPW_MIB, SPW_PAGES_AUTO, 1));
    assert_int_equal(arena.pages, SPW_PAGES_2M);

    kernel.populate_calls = 0;
    assert_fails(open_arena(10 * SPW_MIB, SPW_PAGES_AUTO, 1), -ENOMEM,
                 "needs 5 hugetlb pages of 2 MiB and node 1 has 4 free");
    assert_contains(spw_last_error(), "needs 10 MiB, but the machine has 1 MiB available");
    assert_int_equal(kernel.populate_calls, 0);
    assert_nothing_mapped();
}

static void a_cgroup_cap_refuses_before_any_page_is_touched(void **state)
{
    fake_cgroup(SPW_GIB, "rw");
    assert_fails(open_strictly(2 * SPW_GIB, SPW_PAGES_AUTO, SPW_NO_NODE), -ENOMEM, "needs 2 GiB");
    assert_contains(spw_last_error(), "cap of 1 GiB");
    assert_int_equal(kernel.populate_calls, 0);
    assert_nothing_mapped();
}

static void a_cgroup_cap_binds_hugetlb_only_where_it_is_counted(void **state)
{
    fake_pool(2 * SPW_MIB, 4, 0);
    fake_cgroup(SPW_MIB, "rw,nsdelegate");
    assert_ok(open_strictly(8 * SPW_MIB, SPW_PAGES_2M, SPW_NO_NODE));

    fake_cgroup(SPW_MIB, "rw,nsdelegate,memory_hugetlb_accounting");
    assert_fails(open_arena(8 * SPW_MIB, SPW_PAGES_2M, SPW_NO_NODE), -ENOMEM, "cap of 1 MiB");
}

static void absurd_sizes_are_refused(void **state)
{
    for (enum spw_pages pages = SPW_PAGES_AUTO; pages <= SPW_PAGES_4K; pages++) {
        assert_fails(open_arena(0, pages, SPW_NO_NODE), -EINVAL, "empty");
        assert_fails(open_arena(UINT64_MAX, pages, SPW_NO_NODE), -ENOMEM, "needs 16.00 EiB");
        assert_nothing_mapped();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fake_test(auto_takes_the_largest_page_that_wastes_little),
        fake_test(only_an_explicit_1g_makes_2m_a_fallback),
        fake_test(thp_in_place_of_hugetlb_is_a_fallback),
        fake_test(stepping_all_the_way_down_is_one_fallback),
        fake_test(thp_is_judged_by_what_the_kernel_gave),
        fake_test(hugetlb_needs_no_smaps_to_be_believed),
        fake_test(reserved_pages_are_not_free_but_overcommit_is),
        fake_test(a_pool_emptied_before_mapping_is_a_fallback),
        fake_test(a_pool_that_runs_dry_raises_no_sigbus),
        fake_test(nor_does_it_before_linux_5_14),
        fake_test(free_hugetlb_pages_count_when_memory_is_low),
        fake_test(a_cgroup_cap_refuses_before_any_page_is_touched),
        fake_test(a_cgroup_cap_binds_hugetlb_only_where_it_is_counted),
        fake_test(absurd_sizes_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
