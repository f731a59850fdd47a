#include <sys/mman.h>

#include "disk/reuse.h"
#include "support/test.h"

static struct spw_reuse reuse;

/* How many reads of three rounds through a ring were told that their memory is recent. */
static uint64_t count_recent(uint64_t ring_bytes, uint64_t read_bytes)
{
    char *memory = mmap(NULL, ring_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    uint64_t count = 0;

    memset(&reuse, 0, sizeof reuse);
    reuse.horizon_bytes = 96 * SPW_MIB;
    for (uint64_t at = 0; at < 3 * ring_bytes; at += read_bytes)
        count += spw_reuse_note(&reuse, memory + at % ring_bytes, read_bytes);
    munmap(memory, ring_bytes);
    return count;
}

static void only_memory_that_returns_within_the_horizon_is_recent(void **state)
{
    assert_int_equal(count_recent(32 * SPW_MIB, SPW_MIB), 2 * 32);
    assert_int_equal(count_recent(SPW_MIB, 64 * SPW_KIB), 2 * 16);
    assert_int_equal(count_recent(128 * SPW_MIB, SPW_MIB), 0);
    assert_int_equal(count_recent(1200 * SPW_MIB, 300 * SPW_KIB), 0);
}

static void real_drives_are_never_flushed_for(void **state)
{
    assert_int_equal(spw_reuse_horizon(&(struct spw_hardware){.name = "nvme0n1"}), 0);
    assert_int_equal(spw_reuse_horizon(&(struct spw_hardware){.name = ""}), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_memory_that_returns_within_the_horizon_is_recent),
        cmocka_unit_test(real_drives_are_never_flushed_for),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
