/* Binding, faulting in and locking, on a two-node machine made to order. */
/* doubles: host/fake_kernel */
#include <sys/mman.h>
#include <unistd.h>

#include "host/fake_kernel.h"
#include "host/opening.h"

static void each_arena_lands_on_its_own_node_whatever_came_before(void **state)
{
    for (int round = 0; round < 2 * FAKE_NODES; round++) {
        assert_ok(open_strictly(SPW_MIB, SPW_PAGES_4K, round % FAKE_NODES));
        assert_int_equal(arena.node, round % FAKE_NODES);
    }
    assert_false(kernel.bound_after_populating);
}

static void an_unbound_arena_reports_where_it_landed(void **state)
{
    assert_ok(open_strictly(SPW_MIB, SPW_PAGES_4K, SPW_NO_NODE));
    assert_int_equal(kernel.bound_node, -1);
    assert_int_equal(arena.node, 0);

    kernel.last_page_strays = true;
    assert_ok(open_strictly(SPW_MIB, SPW_PAGES_4K, SPW_NO_NODE));
    assert_int_equal(arena.node, SPW_NO_NODE);
}

static void a_node_that_does_not_exist_is_an_error(void **state)
{
    assert_fails(open_arena(SPW_MIB, SPW_PAGES_4K, 2), -EINVAL,
                 "no node 2; the nodes are numbered 0-1");
    assert_fails(open_arena(SPW_MIB, SPW_PAGES_4K, -2), -EINVAL, "no node -2");
    assert_fails(open_arena(SPW_MIB, SPW_PAGES_4K, 1 << 30), -EINVAL, "no node 1073741824");
    assert_nothing_mapped();
}

static void a_kernel_without_numa_has_only_node_0(void **state)
{
    fake_file_remove("/sys/devices/system/node/online");
    kernel.mbind_error = kernel.move_pages_error = ENOSYS;
    assert_ok(open_arena(SPW_MIB, SPW_PAGES_4K, 0));
    assert_fallback("host.numa_node", "support NUMA");
    assert_fails(open_arena(SPW_MIB, SPW_PAGES_4K, 1), -EINVAL, "no node 1");
}

static void a_denied_mbind_is_a_fallback(void **state)
{
    kernel.mbind_error = EPERM;
    assert_fails(open_strictly(SPW_MIB, SPW_PAGES_4K, 1), -ENOTSUP, "CAP_SYS_NICE");
    assert_int_equal(kernel.populate_calls, 0);
    assert_nothing_mapped();

    assert_ok(open_arena(SPW_MIB, SPW_PAGES_4K, 1));
    assert_fallback("host.numa_node", "cannot be bound to node 1");
    assert_int_equal(arena.node, 0);
}

static void a_full_node_refuses_only_an_arena_that_is_bound_to_it(void **state)
{
    fake_node_memory(1, SPW_MIB, 0);
    assert_fails(open_arena(2 * SPW_MIB, SPW_PAGES_4K, 1), -ENOMEM,
                 "needs 2 MiB, but node 1 has 1 MiB available");
    assert_int_equal(kernel.populate_calls, 0);

    kernel.mbind_error = EINVAL;
    assert_ok(open_arena(2 * SPW_MIB, SPW_PAGES_4K, 1));
    assert_fallback("host.numa_node", "cpuset");
}

static void a_page_on_the_wrong_node_is_a_fallback(void **state)
{
    kernel.last_page_strays = true;
    assert_ok(open_arena(5 * SPW_MIB, SPW_PAGES_4K, 1));
    assert_int_equal(arena.node, SPW_NO_NODE);
    assert_fallback("host.numa_node", "pages elsewhere");

    assert_int_equal(open_strictly(5 * SPW_MIB, SPW_PAGES_4K, 1), -ENOTSUP);
    assert_nothing_mapped();
}

static void a_placement_that_cannot_be_checked_is_unknown(void **state)
{
    kernel.move_pages_error = EPERM;
    assert_ok(open_strictly(SPW_MIB, SPW_PAGES_4K, 1));
    assert_int_equal(kernel.bound_node, 1);
    assert_int_equal(arena.node, SPW_NO_NODE);
}

static void pages_are_faulted_in_side_by_side_and_then_locked(void **state)
{
    struct spw_arena_request request = {65 * SPW_MIB, SPW_PAGES_4K, 1, .lock = true};

    kernel.cpus = kernel.populate_quorum = 4;
    assert_ok(reopen(request, true));
    assert_int_equal(kernel.populating_threads, 4);
    assert_int_equal(kernel.populated_bytes, 65 * SPW_MIB);
    assert_true(arena.locked);
    assert_false(kernel.locked_before_populating);
    assert_true(arena.populate_ns > 0);
}

static void no_two_threads_fault_on_one_huge_page_of_512_mib(void **state)
{
    fake_file("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", "536870912\n");
    kernel.cpus = 16;
    kernel.populates_nothing = true;
    kernel.thp_bytes = SPW_GIB;
    assert_ok(open_strictly(SPW_GIB, SPW_PAGES_THP, SPW_NO_NODE));
    assert_int_equal((uintptr_t)arena.base % (512 * SPW_MIB), 0);
    assert_int_equal(kernel.populated_bytes, SPW_GIB);
    assert_int_equal(kernel.populate_calls, 2);
}

static void a_small_arena_starts_no_thread(void **state)
{
    kernel.cpus = 64;
    assert_ok(open_strictly(SPW_MIB, SPW_PAGES_4K, SPW_NO_NODE));
    assert_int_equal(kernel.populating_threads, 1);
}

static void an_old_kernel_gets_every_page_faulted_in_and_zero(void **state)
{
    unsigned char present[SPW_MIB / 4096];

    kernel.populate_error = EINVAL;
    assert_ok(open_strictly(SPW_MIB, SPW_PAGES_4K, SPW_NO_NODE));
    assert_int_equal(mincore(arena.base, SPW_MIB, present), 0);
    for (size_t i = 0; i < SPW_MIB / sysconf(_SC_PAGESIZE); i++)
        assert_true(present[i] & 1);
    for (size_t i = 0; i < SPW_MIB; i++)
        assert_int_equal(arena.base[i], 0);
}

static void running_out_while_faulting_in_leaves_nothing(void **state)
{
    kernel.cpus = 4;
    kernel.populate_error = ENOMEM;
    assert_fails(open_arena(256 * SPW_MIB, SPW_PAGES_4K, 0), -ENOMEM, "faulting in 256 MiB");
    assert_in_range(kernel.populate_calls, 1, 4);
    assert_nothing_mapped();

    kernel.populate_error = EHWPOISON;
    assert_fails(open_arena(SPW_MIB, SPW_PAGES_4K, 0), -EHWPOISON, "cannot fault in 1 MiB");
    assert_nothing_mapped();
}

static void an_arena_that_a_fork_would_share_is_refused(void **state)
{
    kernel.dontfork_error = EPERM;
    assert_fails(open_arena(SPW_MIB, SPW_PAGES_4K, 0), -EPERM, "forked children");
    assert_nothing_mapped();
}

static void each_topic_gets_its_own_fallback(void **state)
{
    struct spw_arena_request request = {4 * SPW_MIB, SPW_PAGES_1G, 1, .lock = true};

    kernel.mbind_error = kernel.mlock_error = EPERM;
    assert_ok(reopen(request, false));
    assert_int_equal(fallbacks.count, 3);
    assert_string_equal(fallbacks.entries[0].topic, "host.numa_node");
    assert_string_equal(fallbacks.entries[1].topic, "host.pages");
    assert_string_equal(fallbacks.entries[2].topic, "host.lock");
    assert_false(arena.locked);
}

static void a_strict_arena_that_cannot_be_locked_is_unmapped(void **state)
{
    struct spw_arena_request request = {SPW_MIB, SPW_PAGES_4K, 0, .lock = true};

    kernel.mlock_error = ENOMEM;
    assert_fails(reopen(request, true), -ENOTSUP, "not locked");
    assert_nothing_mapped();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fake_test(each_arena_lands_on_its_own_node_whatever_came_before),
        fake_test(an_unbound_arena_reports_where_it_landed),
        fake_test(a_node_that_does_not_exist_is_an_error),
        fake_test(a_kernel_without_numa_has_only_node_0),
        fake_test(a_denied_mbind_is_a_fallback),
        fake_test(a_full_node_refuses_only_an_arena_that_is_bound_to_it),
        fake_test(a_page_on_the_wrong_node_is_a_fallback),
        fake_test(a_placement_that_cannot_be_checked_is_unknown),
        fake_test(pages_are_faulted_in_side_by_side_and_then_locked),
        fake_test(no_two_threads_fault_on_one_huge_page_of_512_mib),
        fake_test(a_small_arena_starts_no_thread),
        fake_test(an_old_kernel_gets_every_page_faulted_in_and_zero),
        fake_test(running_out_while_faulting_in_leaves_nothing),
        fake_test(an_arena_that_a_fork_would_share_is_refused),
        fake_test(each_topic_gets_its_own_fallback),
        fake_test(a_strict_arena_that_cannot_be_locked_is_unmapped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
