/* doubles: support/faulty_disk */
/* Ranges of a lent file at every alignment, to and from each kind of memory. */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "manager/manager.h"
#include "run/pattern.h"
#include "support/faulty_disk.h"
#include "support/rig.h"
#include "transfer/carry.h"

#define SPAN_BYTES (6 * SPW_IO_UNIT_BYTES)

__typeof__(fstatfs) __real_fstatfs;
static bool has_large_blocks;

int __wrap_fstatfs(int fd, struct statfs *system)
{
    if (!has_large_blocks)
        return __real_fstatfs(fd, system);
    *system = (struct statfs){.f_type = XFS_SUPER_MAGIC, .f_bsize = 16 * SPW_KIB};
    return 0;
}

/* Within a few bytes of a sector's or a chunk's end, or else anywhere. */
static uint64_t awkward_number(uint64_t *seed, uint64_t bound)
{
    uint64_t unit = random_below(seed, 2) ? SPW_SECTOR_BYTES : SPW_IO_UNIT_BYTES;
    uint64_t number = random_below(seed, bound - 2);

    if (random_below(seed, 4))
        number = spw_round_down(number, unit) + random_below(seed, 2) * random_below(seed, 3);
    return spw_excess(number, !random_below(seed, 4));
}

/* Copies a random range one way and then the other, and compares all bytes on both sides. */
static void round_trip(spw_manager *manager, struct spw_lent_file *file, int fd,
                       struct spw_endpoint memory, uint64_t *seed)
{
    static char expected[SPAN_BYTES], found[SPAN_BYTES + 1];
    uint64_t checksums[SPAN_BYTES / SPW_IO_UNIT_BYTES] = {0};
    uint64_t size_bytes = spw_max(awkward_number(seed, 4 * SPW_IO_UNIT_BYTES), 1);
    struct spw_endpoint range = {SPW_TIER_DISK, .checksums = checksums, .file = file};
    struct spw_endpoint part = spw_endpoint_at(memory, awkward_number(seed, SPW_IO_UNIT_BYTES));

    range.disk_offset = random_below(seed, 8) ? awkward_number(seed, SPW_IO_UNIT_BYTES)
                                              : file->needed_bytes - size_bytes;
    pattern_write(memory.memory, random_next(seed), 0, SPAN_BYTES);
    assert_int_equal(pread(fd, expected, SPAN_BYTES, 0), file->needed_bytes);
    memcpy(expected + range.disk_offset, part.memory, size_bytes);
    assert_ok(spw_carry(manager->mover, "t", part, range, size_bytes));
    assert_int_equal(pread(fd, found, sizeof found, 0), file->needed_bytes);
    assert_int_equal(memcmp(found, expected, file->needed_bytes), 0);

    memcpy(expected, memory.memory, SPAN_BYTES);
    memset(part.memory, 0, size_bytes);
    assert_ok(spw_carry(manager->mover, "t", range, part, size_bytes));
    assert_int_equal(memcmp(memory.memory, expected, SPAN_BYTES), 0);
}

static void any_range_moves_and_nothing_around_it(void **state)
{
    char path[32];
    struct spw_lent_file file = {path, .is_written = true, .needed_bytes = SPAN_BYTES - 77};
    struct spw_reservation spans[SPW_TIER_DISK];
    int fd = open(test_directory(), O_TMPFILE | O_RDWR, 0600);
    uint64_t seed = 1;

    require_engine(*state);
    disk_faults = (struct disk_faults){.stutters = true};
    spw_manager *manager = open_manager("device.kind=emulated host.size=1M disk.engine=%s "
                                        "disk.chunk_size=64K disk.queue_depth=3",
                                        (const char *)*state);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_ok(ftruncate(fd, (off_t)file.needed_bytes));
    assert_ok(spw_manager_open_file(manager, &file));
    for (int tier = 0; tier < SPW_TIER_DISK; tier++) {
        assert_ok(spw_tier_reserve(&manager->tiers[tier], SPAN_BYTES, &spans[tier]));
        for (int round = 0; round < 100; round++)
            round_trip(manager, &file, fd, spans[tier].start, &seed);
        spw_tier_release(&manager->tiers[tier], &spans[tier]);
    }
    spw_lent_file_close(&file);
    spw_manager_close(manager);
    close(fd);
}

/* The page cache holds whole blocks, so an edge would write back stale sectors beside its own. */
static void state_on_large_blocks_is_not_written_directly(void **state)
{
    char path[32];
    struct spw_lent_file file = {path, .is_written = true};
    struct spw_fallbacks fallbacks = {0};
    int fd = open(test_directory(), O_TMPFILE | O_RDWR, 0600);

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    has_large_blocks = true;
    assert_ok(spw_lent_file_open(&file, &fallbacks));
    has_large_blocks = false;
    assert_int_equal(fallbacks.count, 1);
    assert_contains(fallbacks.entries[0].message, "are over 4 KiB");
    assert_false(fcntl(file.fd, F_GETFL) & O_DIRECT);
    spw_lent_file_close(&file);
    close(fd);
}

static void the_buffers_stay_small_however_deep_the_queue(void **state)
{
    char path[32];
    struct spw_lent_file file = {path, .is_written = true, .needed_bytes = SPAN_BYTES};
    struct spw_reservation span;
    int fd = open(test_directory(), O_TMPFILE | O_RDWR, 0600);
    uint64_t seed = 2;

    disk_faults = (struct disk_faults){0};
    spw_manager *manager = open_manager("device.kind=none host.size=1M disk.queue_depth=1024");
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_ok(ftruncate(fd, SPAN_BYTES));
    assert_ok(spw_manager_open_file(manager, &file));
    assert_int_equal(manager->files.reading.size_bytes, 4 * SPW_MIB);
    assert_int_equal(manager->files.writing.size_bytes, 4 * SPW_MIB);
    assert_ok(spw_tier_reserve(&manager->tiers[SPW_TIER_HOST], SPAN_BYTES, &span));
    for (int round = 0; round < 20; round++)
        round_trip(manager, &file, fd, span.start, &seed);
    spw_tier_release(&manager->tiers[SPW_TIER_HOST], &span);
    spw_lent_file_close(&file);
    spw_manager_close(manager);
    close(fd);
}

static uint64_t reading_buffer_bytes(const char *settings)
{
    struct spw_lent_file file = {.path = "/proc/self/exe"};
    spw_manager *manager = open_manager("%s", settings);

    assert_ok(spw_manager_open_file(manager, &file));
    uint64_t size_bytes = manager->files.reading.size_bytes;
    spw_lent_file_close(&file);
    spw_manager_close(manager);
    return size_bytes;
}

static void the_buffers_follow_the_host_tier(void **state)
{
    assert_int_equal(reading_buffer_bytes("device.kind=none host.size=1M"), 512 * SPW_KIB);
    assert_int_equal(reading_buffer_bytes("device.kind=emulated device.size=1M host.size=1M"),
                     4 * SPW_MIB);
    assert_int_equal(reading_buffer_bytes("device.kind=emulated device.size=1M host.size=0"),
                     16 * SPW_MIB);

    for (uint64_t host_bytes = 64 * SPW_MIB, seed = 3; host_bytes < SPW_GIB; host_bytes += 999999) {
        struct spw_chunking wanted = {(1 + random_below(&seed, 64)) * SPW_IO_UNIT_BYTES,
                                      1 + random_below(&seed, 1024)};
        struct spw_lent_chunking fit = spw_fit_bounce(wanted, host_bytes);

        assert_in_range(fit.slot_bytes * fit.depth, 1, spw_min(host_bytes / 16, 16 * SPW_MIB));
        assert_in_range(fit.depth, spw_min(wanted.depth, 8), spw_lent_depth(wanted.depth));
        assert_in_range(fit.chunk_bytes, SPW_IO_UNIT_BYTES, wanted.chunk_bytes);
        assert_int_equal(fit.chunk_bytes % SPW_IO_UNIT_BYTES, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(any_range_moves_and_nothing_around_it, "io_uring"),
        cmocka_unit_test_prestate(any_range_moves_and_nothing_around_it, "threads"),
        cmocka_unit_test(state_on_large_blocks_is_not_written_directly),
        cmocka_unit_test(the_buffers_stay_small_however_deep_the_queue),
        cmocka_unit_test(the_buffers_follow_the_host_tier),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
