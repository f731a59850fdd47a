/* doubles: support/faulty_disk */
/* Whole sectors between the caller's memory and a store, with no tier of memory at all. */
#include <fcntl.h>
#include <semaphore.h>
#include <unistd.h>

#include "manager/manager.h"
#include "run/pattern.h"
#include "support/faulty_disk.h"
#include "support/rig.h"
#include "transfer/carry.h"

#define SPAN_BYTES (8 * SPW_IO_UNIT_BYTES)

static _Alignas(SPW_SECTOR_BYTES) char buffer[SPAN_BYTES];
static const struct spw_endpoint memory = {SPW_TIER_CALLER, .memory = buffer};

static spw_manager *manager;
static struct spw_lent_file file;
static const struct spw_endpoint store = {SPW_TIER_DISK, .file = &file};
static sem_t done;

static void adopt(const char *engine, const char *settings)
{
    require_engine(engine);
    manager = open_manager("device.kind=none host.size=0 disk.chunk_size=64K disk.queue_depth=2 "
                           "disk.engine=%s %s",
                           engine, settings);
    file = (struct spw_lent_file){
        .path = "kv.store", .is_written = true, .needed_bytes = SPAN_BYTES, .is_aligned = true};
    file.fd = file.edge_fd = open(test_directory(), O_TMPFILE | O_RDWR | O_DIRECT, 0600);
    assert_ok(ftruncate(file.fd, SPAN_BYTES));
    assert_ok(spw_manager_adopt_file(manager, &file));
    sem_init(&done, 0, 0);
}

static int close_all(void **state)
{
    if (manager)
        close(file.fd);
    spw_manager_close(manager);
    manager = NULL;
    disk_faults = (struct disk_faults){0};
    return 0;
}

static void post(struct spw_transfer *transfer)
{
    sem_post(&done);
}

static void sectors_move_with_no_bounce_slots(void **state)
{
    static _Alignas(SPW_SECTOR_BYTES) char expected[SPAN_BYTES], found[SPAN_BYTES];
    const uint64_t sector_count = SPAN_BYTES / SPW_SECTOR_BYTES;
    uint64_t seed = 1;

    disk_faults.stutters = true;
    adopt(*state, "");
    memset(expected, 0, SPAN_BYTES);
    for (int round = 0; round < (SANITIZED ? 10 : 50); round++) {
        uint64_t first = random_below(&seed, sector_count), offset = first * SPW_SECTOR_BYTES;
        uint64_t size_bytes = (1 + random_below(&seed, sector_count - first)) * SPW_SECTOR_BYTES;

        pattern_write(buffer, random_next(&seed), 0, size_bytes);
        memcpy(expected + offset, buffer, size_bytes);
        assert_ok(
            spw_carry(manager->mover, "b", memory, spw_endpoint_at(store, offset), size_bytes));
        assert_int_equal(pread(file.fd, found, SPAN_BYTES, 0), SPAN_BYTES);
        assert_int_equal(memcmp(found, expected, SPAN_BYTES), 0);
        assert_ok(spw_carry(manager->mover, "b", store, memory, SPAN_BYTES));
        assert_int_equal(memcmp(buffer, expected, SPAN_BYTES), 0);
    }
    assert_null(manager->files.reading.slots);
    assert_null(manager->files.writing.slots);
}

static void small_transfers_get_the_whole_queue(void **state)
{
    struct spw_transfer transfers[2 * SPW_SMALL_CHUNKS];
    size_t started_count = 0;

    adopt("threads", "");
    disk_stall(true);
    for (size_t i = 0; i < SPW_COUNT(transfers); i++) {
        transfers[i] = (struct spw_transfer){memory, spw_endpoint_at(store, i * SPW_SECTOR_BYTES),
                                             SPW_SECTOR_BYTES, .done = post};
        spw_mover_submit(manager->mover, &transfers[i]);
        started_count += transfers[i].started_ns != 0;
    }
    disk_stall(false);
    assert_ok(spw_manager_drain(manager, PATIENCE_NS));
    assert_int_equal(started_count, SPW_COUNT(transfers));
}

static void read_block(struct spw_endpoint from, bool is_hashed_after)
{
    struct spw_transfer transfer = {from, memory, SPW_IO_UNIT_BYTES, .done = post,
                                    .is_hashed_after = is_hashed_after};

    spw_mover_submit(manager->mover, &transfer);
    sem_wait(&done);
    assert_ok(transfer.status);
}

static void only_reads_that_are_hashed_are_noted_for_flushing(void **state)
{
    struct spw_reservation spill;

    adopt("threads", "disk.path=. disk.size=1M");
    assert_ok(spw_tier_reserve(&manager->tiers[SPW_TIER_DISK], SPW_IO_UNIT_BYTES, &spill));

    const struct spw_endpoint sources[] = {store, spill.start};
    struct spw_reuse *reuses[] = {&manager->files.reuse, &manager->disk.stripes.drives->reuse};
    file.reuse = reuses[0];
    for (size_t i = 0; i < SPW_COUNT(sources); i++) {
        reuses[i]->horizon_bytes = 1; /* so short that it flushes nothing, on any CPU */
        read_block(sources[i], false);
        assert_int_equal(reuses[i]->clock_bytes, 0);
        read_block(sources[i], true);
        assert_int_equal(reuses[i]->clock_bytes, SPW_IO_UNIT_BYTES);
    }
    spw_tier_release(&manager->tiers[SPW_TIER_DISK], &spill);
}

static void errors_name_the_store(void **state)
{
    adopt("threads", "");
    disk_faults.write_error = ENOSPC;
    assert_fails(spw_carry(manager->mover, "b", memory, store, 4096), -ENOSPC,
                 "cannot write 'b' at byte 0 of the store 'kv.store': No space left");
    assert_contains(spw_last_error(), "another cache.path");
    assert_ok(ftruncate(file.fd, 5000));
    assert_fails(spw_carry(manager->mover, "b", store, memory, 8192), -EIO,
                 "at byte 4096 of the store 'kv.store': the file was cut short");
}

#define STORE_TEST(name, engine) \
    cmocka_unit_test_prestate_setup_teardown(name, NULL, close_all, engine)

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(sectors_move_with_no_bounce_slots, "io_uring"),
        STORE_TEST(sectors_move_with_no_bounce_slots, "threads"),
        STORE_TEST(small_transfers_get_the_whole_queue, NULL),
        STORE_TEST(only_reads_that_are_hashed_are_noted_for_flushing, NULL),
        STORE_TEST(errors_name_the_store, NULL),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
