/* The arena on the real kernel, whatever pools, nodes and privileges this machine has. */
#include <inttypes.h>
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

/* What follows `label` in the arena's own entry in smaps. */
static const char *smaps_field(const struct spw_arena *of, const char *label)
{
    static char line[4096];
    char range[40];
    bool inside = false, found = false;
    FILE *smaps = fopen("/proc/self/smaps", "re");

    assert_non_null(smaps);
    snprintf(range, sizeof range, "%08" PRIxPTR "-%08" PRIxPTR " ", (uintptr_t)of->base,
             (uintptr_t)of->base + of->mapped_bytes);
    while (!found && fgets(line, sizeof line, smaps)) {
        inside |= strstr(line, range) == line;
        found = inside && strstr(line, label) == line;
    }
    fclose(smaps);
    if (!found)
        fail_now("smaps has no %s for %s", label, range);
    return line + strlen(label);
}

static uint64_t smaps_bytes(const struct spw_arena *of, const char *label)
{
    return strtoull(smaps_field(of, label), NULL, 10) * SPW_KIB;
}

static bool is_mapped(void *address)
{
    return msync(address, 1, MS_ASYNC) == 0;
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
    assert_contains(smaps_field(&arena, "VmFlags:"), " hg");

    assert_ok(open_strictly(8 * SPW_MIB, SPW_PAGES_4K, SPW_NO_NODE));
    assert_contains(smaps_field(&arena, "VmFlags:"), " nh");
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

/* The child has a hole where the arena was, and closing spares what it has since put there. */
static bool child_is_clear_of_the_arena(void)
{
    char *base = arena.base;

    if (is_mapped(base) ||
        mmap(base, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != base)
        return false;
    spw_arena_close(&arena);
    return is_mapped(base);
}

static void a_forked_child_does_not_inherit_it(void **state)
{
    int exit_status;

    assert_ok(open_arena(4 * SPW_MIB, SPW_PAGES_AUTO, SPW_NO_NODE));
    arena.base[0] = 42;

    pid_t child = fork();
    if (child == 0)
        _exit(child_is_clear_of_the_arena() ? 0 : 1);
    assert_int_equal(waitpid(child, &exit_status, 0), child);
    assert_int_equal(exit_status, 0);
    assert_int_equal(arena.base[0], 42);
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
        arena_test(closing_unmaps_and_may_be_repeated),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
