/* The arena on the real kernel, whatever pools, nodes and privileges this machine has. */
#include <linux/capability.h>
#include <numaif.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "host/memory.h"
#include "host/opening.h"
#include "host/pages.h"
#include "support/mappings.h"

static uint64_t smaps_bytes(const struct spw_arena *of, const char *label)
{
    return strtoull(mapping_field(of->base, label), NULL, 10) * SPW_KIB;
}

static void it_holds_the_request_plus_at_most_one_page(void **state)
{
    const uint64_t size_bytes = 64 * SPW_MIB * 104 / 100;
    const enum spw_pages kinds[] = {SPW_PAGES_AUTO, SPW_PAGES_2M, SPW_PAGES_THP, SPW_PAGES_4K};

    for (size_t i = 0; i < SPW_COUNT(kinds); i++) {
        assert_ok(open_arena(size_bytes, kinds[i], SPW_NO_NODE));

        uint64_t page_bytes = spw_page_bytes(arena.pages);
        uint64_t hugetlb_bytes = smaps_bytes(&arena, "Private_Hugetlb:");
        assert_in_range(arena.mapped_bytes, size_bytes, size_bytes + page_bytes - 1);
        assert_int_equal((uintptr_t)arena.base % page_bytes, 0);
        assert_int_equal(smaps_bytes(&arena, "Rss:") + hugetlb_bytes, arena.mapped_bytes);
        assert_int_equal(hugetlb_bytes, arena.pages == SPW_PAGES_2M ? arena.mapped_bytes : 0);
        /* The kernel may collapse more pages at any time. */
        assert_true(smaps_bytes(&arena, "AnonHugePages:") + hugetlb_bytes >= arena.huge_bytes);
        if (arena.pages != (kinds[i] == SPW_PAGES_AUTO ? SPW_PAGES_2M : kinds[i]))
            assert_fallback("host.pages", "set host.pages to");
    }
}

static void transparent_huge_pages_are_turned_on_and_off(void **state)
{
    if (access(SPW_THP_DIRECTORY, F_OK) != 0)
        skip();
    assert_ok(open_arena(8 * SPW_MIB, SPW_PAGES_THP, SPW_NO_NODE));
    assert_contains(mapping_field(arena.base, "VmFlags:"), " hg");

    assert_ok(open_strictly(8 * SPW_MIB, SPW_PAGES_4K, SPW_NO_NODE));
    assert_contains(mapping_field(arena.base, "VmFlags:"), " nh");
    assert_int_equal(arena.pages, SPW_PAGES_4K);
    assert_int_equal(arena.huge_bytes, 0);
}

static void a_second_arena_is_measured_apart_from_the_first(void **state)
{
    struct spw_arena_request request = {8 * SPW_MIB, SPW_PAGES_THP, SPW_NO_NODE, .lock = false};
    struct spw_arena second;

    assert_ok(reopen(request, false));
    assert_ok(spw_arena_open(&request, &fallbacks, &second));
    assert_true(second.huge_bytes <= second.mapped_bytes);
    assert_int_equal(smaps_bytes(&second, "Size:"), second.mapped_bytes);
    spw_arena_close(&second);
}

static void it_lands_on_each_node_that_this_process_may_use(void **state)
{
    unsigned long allowed[16];

    if (get_mempolicy(NULL, allowed, 8 * sizeof allowed, NULL, MPOL_F_MEMS_ALLOWED) != 0)
        skip();
    for (int node = 0; node < 32; node++) {
        int actual = -1;

        if (!(allowed[0] >> node & 1))
            continue;
        assert_ok(open_strictly(SPW_MIB, SPW_PAGES_4K, node));
        assert_ok(get_mempolicy(&actual, NULL, 0, arena.base, MPOL_F_NODE | MPOL_F_ADDR));
        assert_int_equal(actual, node);
        /* Some sandboxes allow binding but not move_pages(). */
        assert_int_equal(arena.node, move_pages(0, 0, NULL, NULL, NULL, 0) ? SPW_NO_NODE : node);
    }
    assert_fails(open_arena(SPW_MIB, SPW_PAGES_4K, 1024), -EINVAL, "no node 1024");
}

static void more_than_this_machine_has_is_refused(void **state)
{
    assert_in_range(spw_memory_available(), SPW_MIB, 64 * SPW_TIB);
    assert_fails(open_arena(100 * SPW_TIB, SPW_PAGES_AUTO, SPW_NO_NODE), -ENOMEM, "needs 100 TiB");
}

/* Opens a locked arena as an ordinary user with a 64 KiB limit would, even when run as root. */
static int open_under_memlock_limit(uint64_t size_bytes)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct capabilities[2], fewer[2];
    struct rlimit limit;

    assert_ok(getrlimit(RLIMIT_MEMLOCK, &limit));
    if (limit.rlim_max < 64 * SPW_KIB)
        skip();
    assert_ok(syscall(SYS_capget, &header, capabilities));
    memcpy(fewer, capabilities, sizeof fewer);
    fewer[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);
    assert_ok(syscall(SYS_capset, &header, fewer));
    assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){64 * SPW_KIB, limit.rlim_max}));

    struct spw_arena_request request = {size_bytes, SPW_PAGES_4K, SPW_NO_NODE, .lock = true};
    int status = reopen(request, false);

    assert_ok(setrlimit(RLIMIT_MEMLOCK, &limit));
    assert_ok(syscall(SYS_capset, &header, capabilities));
    return status;
}

static void it_is_locked_within_the_memlock_limit(void **state)
{
    assert_ok(open_under_memlock_limit(64 * SPW_KIB));
    assert_true(arena.locked);
    assert_true(arena.lock_ns > 0);
    assert_int_equal(fallbacks.count, 0);
    assert_int_equal(smaps_bytes(&arena, "Locked:"), 64 * SPW_KIB);
}

static void a_low_memlock_limit_gives_need_limit_and_remedy(void **state)
{
    assert_ok(open_under_memlock_limit(4 * SPW_MIB));
    assert_false(arena.locked);
    assert_int_equal(smaps_bytes(&arena, "Locked:"), 0);
    assert_fallback("host.lock", "it needs 4 MiB and the memlock limit is 64 KiB");
    assert_fallback("host.lock", "ulimit -l");
}

static void a_forked_child_does_not_inherit_it(void **state)
{
    assert_ok(open_arena(4 * SPW_MIB, SPW_PAGES_AUTO, SPW_NO_NODE));
    assert_true(is_kept_from_children(arena.base));
    assert_true(is_kept_from_children(arena.base + arena.mapped_bytes - 1));
}

static void closing_in_a_child_spares_what_is_now_at_its_address(void **state)
{
    int exit_status;

    assert_ok(open_arena(4 * SPW_MIB, SPW_PAGES_4K, SPW_NO_NODE));
    char *base = arena.base;
    /* The inherited pages stand for a mapping that the child has made since. */
    assert_ok(madvise(base, arena.mapped_bytes, MADV_DOFORK));

    pid_t child = fork();
    if (child == 0) {
        spw_arena_close(&arena);
        _exit(!is_mapped(base));
    }
    assert_int_equal(waitpid(child, &exit_status, 0), child);
    assert_int_equal(exit_status, 0);
}

static void closing_unmaps_and_may_be_repeated(void **state)
{
    assert_ok(open_strictly(1, SPW_PAGES_AUTO, SPW_NO_NODE));
    assert_int_equal(arena.mapped_bytes, sysconf(_SC_PAGESIZE));

    char *base = arena.base;
    spw_arena_close(&arena);
    assert_false(is_mapped(base));
    spw_arena_close(&arena);
    assert_null(arena.base);
}

#define arena_test(function) cmocka_unit_test_teardown(function, close_arena)

int main(void)
{
    const struct CMUnitTest tests[] = {
        arena_test(it_holds_the_request_plus_at_most_one_page),
        arena_test(transparent_huge_pages_are_turned_on_and_off),
        arena_test(a_second_arena_is_measured_apart_from_the_first),
        arena_test(it_lands_on_each_node_that_this_process_may_use),
        arena_test(more_than_this_machine_has_is_refused),
        arena_test(it_is_locked_within_the_memlock_limit),
        arena_test(a_low_memlock_limit_gives_need_limit_and_remedy),
        arena_test(a_forked_child_does_not_inherit_it),
        arena_test(closing_in_a_child_spares_what_is_now_at_its_address),
        arena_test(closing_unmaps_and_may_be_repeated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
