/* doubles: support/faulty_disk */
#include <semaphore.h>

#include "base/array.h"
#include "base/thread.h"
#include "manager/manager.h"
#include "run/pattern.h"
#include "support/faulty_disk.h"
#include "support/rig.h"

#define SPAN_BYTES (12 * SPW_MIB)

static spw_manager *manager;
static struct spw_reservation spans[SPW_TIERS];
static uint64_t checksums[SPAN_BYTES / SPW_IO_UNIT_BYTES];
static atomic_uint done_count;

struct watched_transfer {
    struct spw_transfer transfer;
    sem_t done;
    unsigned rank; /* how many were done before it */
    uint64_t ticket;
};

static void note_enqueued(struct spw_transfer *transfer, uint64_t ticket)
{
    SPW_CONTAINER(transfer, struct watched_transfer, transfer)->ticket = ticket;
}

static void note_done(struct spw_transfer *transfer)
{
    struct watched_transfer *watched = SPW_CONTAINER(transfer, struct watched_transfer, transfer);

    watched->rank = done_count++;
    sem_post(&watched->done);
}

static void start(struct watched_transfer *watched, enum spw_tier from, enum spw_tier to,
                  uint64_t offset, uint64_t size_bytes, uint64_t turn)
{
    *watched =
        (struct watched_transfer){.transfer = {spw_endpoint_at(spans[from].start, offset),
                                               spw_endpoint_at(spans[to].start, offset), size_bytes,
                                               turn, note_enqueued, .done = note_done}};
    sem_init(&watched->done, 0, 0);
    spw_mover_submit(manager->mover, &watched->transfer);
}

static int finish(struct watched_transfer *watched)
{
    sem_wait(&watched->done);
    return watched->transfer.status;
}

static void move(enum spw_tier from, enum spw_tier to, uint64_t size_bytes)
{
    struct watched_transfer watched;

    start(&watched, from, to, 0, size_bytes, 0);
    assert_int_equal(finish(&watched), 0);
    assert_int_equal(watched.ticket != 0, to == SPW_TIER_DEVICE);
}

static char *memory_of(enum spw_tier tier)
{
    return spans[tier].start.memory;
}

/* Two staging slots of 64 KiB in each direction. */
static int open_tiers(void **state)
{
    disk_faults = (struct disk_faults){.seed = 5, .max_delay_us = 100};
    manager = open_manager("device.kind=emulated host.size=16M disk.path=. disk.chunk_size=64K "
                           "disk.queue_depth=2");
    for (int tier = 0; tier < SPW_TIERS; tier++)
        assert_ok(spw_tier_reserve(&manager->tiers[tier], SPAN_BYTES, &spans[tier]));
    spans[SPW_TIER_DISK].start.checksums = checksums;
    return 0;
}

static int close_tiers(void **state)
{
    for (int tier = 0; tier < SPW_TIERS; tier++)
        spw_tier_release(&manager->tiers[tier], &spans[tier]);
    spw_manager_close(manager);
    return 0;
}

static void bytes_survive_all_six_paths(void **state)
{
    static const uint64_t sizes[] = {1, 4097, 65536, 200001, SPAN_BYTES - 5};
    static const enum spw_tier tour[] = {SPW_TIER_HOST, SPW_TIER_DEVICE, SPW_TIER_DISK,
                                         SPW_TIER_HOST, SPW_TIER_DISK,   SPW_TIER_DEVICE,
                                         SPW_TIER_HOST};
    uint64_t total_bytes = 0;

    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        pattern_write(memory_of(SPW_TIER_HOST), i, 0, sizes[i]);
        for (size_t leg = 0; leg + 1 < SPW_COUNT(tour); leg++) {
            move(tour[leg], tour[leg + 1], sizes[i]);
            if (tour[leg] == SPW_TIER_DISK)
                disk_flip_bit(0);
            else
                memset(memory_of(tour[leg]), 0, sizes[i]);
        }
        assert_true(pattern_matches(memory_of(SPW_TIER_HOST), i, 0, sizes[i]));
        total_bytes += sizes[i];
    }
    assert_int_equal(manager_number(manager, "disk_write.bytes"), 2 * total_bytes);
    assert_int_equal(manager_number(manager, "to_device.bytes"), 2 * total_bytes);
}

static void both_directions_run_at_once(void **state)
{
    const uint64_t half = SPAN_BYTES / 2;
    struct watched_transfer up, down;

    pattern_write(memory_of(SPW_TIER_DEVICE), 1, 0, SPAN_BYTES);
    move(SPW_TIER_DEVICE, SPW_TIER_DISK, half);
    memset(memory_of(SPW_TIER_DEVICE), 0, half);
    disk_stall(true);
    start(&up, SPW_TIER_DISK, SPW_TIER_DEVICE, 0, half, 0);
    start(&down, SPW_TIER_DEVICE, SPW_TIER_DISK, half, 4 * SPW_IO_UNIT_BYTES, 1);
    disk_stall(false);
    assert_int_equal(finish(&up) | finish(&down), 0);
    assert_true(down.rank < up.rank);
    assert_true(pattern_matches(memory_of(SPW_TIER_DEVICE), 1, 0, SPAN_BYTES));
}

static void a_stalled_disk_does_not_hold_up_the_device(void **state)
{
    struct watched_transfer stalled;

    disk_stall(true);
    start(&stalled, SPW_TIER_DEVICE, SPW_TIER_DISK, SPW_MIB, SPW_MIB, 0);
    move(SPW_TIER_DEVICE, SPW_TIER_HOST, SPW_MIB);
    move(SPW_TIER_HOST, SPW_TIER_DEVICE, SPW_MIB);
    disk_stall(false);
    assert_int_equal(finish(&stalled), 0);
}

static void an_earlier_turn_overtakes_between_chunks(void **state)
{
    struct watched_transfer late, urgent;

    disk_stall(true);
    start(&late, SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB, 8 * SPW_MIB, 2);
    start(&urgent, SPW_TIER_HOST, SPW_TIER_DISK, 0, SPW_MIB, 1);
    disk_stall(false);
    assert_int_equal(finish(&late) | finish(&urgent), 0);
    assert_true(urgent.rank < late.rank);
}

static void a_hurried_read_overtakes_earlier_turns(void **state)
{
    struct watched_transfer prefetch, awaited;

    move(SPW_TIER_HOST, SPW_TIER_DISK, SPAN_BYTES);
    disk_stall(true);
    start(&prefetch, SPW_TIER_DISK, SPW_TIER_HOST, SPW_MIB, 8 * SPW_MIB, 1);
    start(&awaited, SPW_TIER_DISK, SPW_TIER_HOST, 0, SPW_MIB, 2);
    spw_mover_hurry(manager->mover, &awaited.transfer);
    disk_stall(false);
    assert_int_equal(finish(&prefetch) | finish(&awaited), 0);
    assert_true(awaited.rank < prefetch.rank);
    spw_mover_hurry(manager->mover, &awaited.transfer); /* too late, which must do no harm */
}

/* With two slots, writes that yield keep one. A write has started once it has a slot. */
static void writes_yield_to_a_hurried_read_unless_they_are_hurried_too(void **state)
{
    struct watched_transfer read, writes[3];

    move(SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB);
    disk_stall(true);
    start(&read, SPW_TIER_DISK, SPW_TIER_HOST, 0, SPW_MIB, 0);
    spw_mover_hurry(manager->mover, &read.transfer);
    for (size_t i = 0; i < SPW_COUNT(writes); i++)
        start(&writes[i], SPW_TIER_HOST, SPW_TIER_DISK, (i + 1) * SPW_MIB, SPW_IO_UNIT_BYTES, i);
    bool yielded = writes[0].transfer.started_ns && !writes[1].transfer.started_ns;
    spw_mover_hurry(manager->mover, &writes[2].transfer);
    bool overtook = writes[2].transfer.started_ns && !writes[1].transfer.started_ns;
    disk_stall(false);
    assert_int_equal(finish(&read) | finish(writes) | finish(writes + 1) | finish(writes + 2), 0);
    assert_true(yielded && overtook);

    disk_stall(true);
    for (size_t i = 0; i < 2; i++)
        start(&writes[i], SPW_TIER_HOST, SPW_TIER_DISK, i * SPW_MIB, SPW_IO_UNIT_BYTES, i);
    yielded = !writes[1].transfer.started_ns;
    disk_stall(false);
    assert_int_equal(finish(writes) | finish(writes + 1), 0);
    assert_false(yielded);
}

static void small_transfers_share_the_place_of_a_chunk(void **state)
{
    static struct watched_transfer small[2 * SPW_SMALL_CHUNKS + 1];
    static const struct {
        enum spw_tier from;
        uint64_t size_bytes;
        size_t started_count;
    } cases[] = {{SPW_TIER_HOST, 4096, SPW_COUNT(small) - 1},
                 {SPW_TIER_HOST, 32768, 4},
                 {SPW_TIER_DEVICE, 4096, SPW_COUNT(small) - 1},
                 {SPW_TIER_DEVICE, 20000, 4}};

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        size_t started_count = 0;

        disk_stall(true);
        for (size_t j = 0; j < SPW_COUNT(small); j++) {
            start(&small[j], cases[i].from, SPW_TIER_DISK, j * SPW_IO_UNIT_BYTES,
                  cases[i].size_bytes, j);
            started_count += small[j].transfer.started_ns != 0;
        }
        disk_stall(false);
        for (size_t j = 0; j < SPW_COUNT(small); j++)
            assert_int_equal(finish(&small[j]), 0);
        assert_int_equal(started_count, cases[i].started_count);
    }
}

static void a_transfer_starts_when_its_first_chunk_is_issued(void **state)
{
    struct watched_transfer first, second;
    uint64_t before_ns = spw_now_ns();

    disk_stall(true);
    start(&first, SPW_TIER_HOST, SPW_TIER_DISK, 0, SPW_MIB, 0);
    start(&second, SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB, SPW_MIB, 1);
    uint64_t submitted_ns = spw_now_ns();
    disk_stall(false);
    assert_int_equal(finish(&first) | finish(&second), 0);
    assert_in_range(first.transfer.started_ns, before_ns, submitted_ns);
    assert_in_range(second.transfer.started_ns, submitted_ns, spw_now_ns());
}

static void a_burst_lasts_until_the_queue_runs_dry(void **state)
{
    struct spw_link_usage before[SPW_LINKS], after[SPW_LINKS];
    struct watched_transfer first, second;

    spw_mover_usage(manager->mover, before);
    disk_stall(true);
    start(&first, SPW_TIER_HOST, SPW_TIER_DISK, 0, SPW_MIB, 0);
    start(&second, SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB, SPW_MIB, 1);
    disk_stall(false);
    assert_int_equal(finish(&first) | finish(&second), 0);
    move(SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB);
    spw_mover_usage(manager->mover, after);
    assert_int_equal(after[SPW_LINK_DISK_WRITE].bursts - before[SPW_LINK_DISK_WRITE].bursts, 2);
}

static void reads_and_writes_share_the_time_that_they_overlap(void **state)
{
    struct spw_link_usage before[SPW_LINKS], after[SPW_LINKS];
    struct watched_transfer up, down;

    move(SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB);
    disk_stall(true);
    start(&up, SPW_TIER_DISK, SPW_TIER_HOST, 0, SPW_MIB, 0);
    start(&down, SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB, SPW_MIB, 0);
    spw_mover_usage(manager->mover, before);
    for (uint64_t until_ns = spw_now_ns() + 1000; spw_now_ns() < until_ns;)
        continue;
    spw_mover_usage(manager->mover, after);
    disk_stall(false);
    assert_int_equal(finish(&up) | finish(&down), 0);

    assert_true(before[SPW_LINK_DISK_WRITE].share_ns > before[SPW_LINK_DISK_WRITE].busy_ns / 2);
    for (int link = SPW_LINK_DISK_READ; link <= SPW_LINK_DISK_WRITE; link++) {
        uint64_t busy_ns = after[link].busy_ns - before[link].busy_ns;

        assert_true(busy_ns > 0);
        assert_int_equal(after[link].share_ns - before[link].share_ns, busy_ns / 2);
    }
}

static void a_bad_block_never_reaches_the_device(void **state)
{
    const uint64_t bad = 5 * SPW_IO_UNIT_BYTES;
    struct watched_transfer watched;

    memset(memory_of(SPW_TIER_HOST), 1, SPW_MIB);
    move(SPW_TIER_HOST, SPW_TIER_DISK, SPW_MIB);
    disk_flip_bit(bad + 9);
    start(&watched, SPW_TIER_DISK, SPW_TIER_DEVICE, 0, SPW_MIB, 0);
    assert_int_equal(finish(&watched), -EBADMSG);
    assert_int_equal(watched.ticket, 0);
    assert_int_equal(memory_of(SPW_TIER_DEVICE)[bad], 0);
    assert_fails(spw_mover_explain(manager->mover, &watched.transfer, "w"), -EBADMSG,
                 "cannot read 'w' at byte 327680");
    assert_int_equal(manager_number(manager, "disk_read.errors"), 1);
    move(SPW_TIER_DISK, SPW_TIER_DEVICE, bad);
}

static void staging_takes_a_modest_part_of_any_host(void **state)
{
    const struct spw_chunking wanted = {SPW_MIB, 32};

    assert_int_equal(spw_staging_bytes(spw_fit_staging(wanted, SPW_GIB)), 64 * SPW_MIB);
    assert_int_equal(spw_staging_bytes(spw_fit_staging(wanted, 0)), 2 * SPW_IO_UNIT_BYTES);
    for (uint64_t host_bytes = 256 * SPW_KIB; host_bytes < SPW_GIB; host_bytes += host_bytes / 7) {
        struct spw_chunking fitted = spw_fit_staging(wanted, host_bytes);

        assert_in_range(spw_staging_bytes(fitted), 1, host_bytes / 2);
        assert_int_equal(fitted.chunk_bytes % SPW_IO_UNIT_BYTES, 0);
    }
}

#define MOVER_TEST(name) cmocka_unit_test_setup_teardown(name, open_tiers, close_tiers)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MOVER_TEST(bytes_survive_all_six_paths),
        MOVER_TEST(both_directions_run_at_once),
        MOVER_TEST(a_stalled_disk_does_not_hold_up_the_device),
        MOVER_TEST(an_earlier_turn_overtakes_between_chunks),
        MOVER_TEST(a_hurried_read_overtakes_earlier_turns),
        MOVER_TEST(writes_yield_to_a_hurried_read_unless_they_are_hurried_too),
        MOVER_TEST(small_transfers_share_the_place_of_a_chunk),
        MOVER_TEST(a_transfer_starts_when_its_first_chunk_is_issued),
        MOVER_TEST(a_burst_lasts_until_the_queue_runs_dry),
        MOVER_TEST(reads_and_writes_share_the_time_that_they_overlap),
        MOVER_TEST(a_bad_block_never_reaches_the_device),
        cmocka_unit_test(staging_takes_a_modest_part_of_any_host),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
