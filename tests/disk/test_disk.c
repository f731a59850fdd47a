/* doubles: support/faulty_disk */
/* One suite for both engines. */
#include <semaphore.h>
#include <sys/mman.h>

#include "base/array.h"
#include "disk/io.h"
#include "host/node.h"
#include "run/pattern.h"
#include "support/faulty_disk.h"
#include "support/rig.h"

#define ARENA_BYTES (4 * SPW_MIB)

static enum spw_disk_engine_kind engine;
static struct spw_fallbacks fallbacks;
static struct spw_disk disk;
static const struct spw_spill_file *file;
static char *arena;
static uint64_t checksums[ARENA_BYTES / SPW_BLOCK_BYTES];

struct watched_io {
    struct spw_disk_io io;
    sem_t done;
    int status;
};

static void io_done(struct spw_disk_io *io, int status)
{
    struct watched_io *watched = SPW_CONTAINER(io, struct watched_io, io);

    watched->status = status;
    sem_post(&watched->done);
}

static void start(struct watched_io *watched, struct spw_disk_io io)
{
    watched->io = io;
    watched->io.done = io_done;
    sem_init(&watched->done, 0, 0);
    spw_disk_submit(&disk, &watched->io);
}

static int finish(struct watched_io *watched)
{
    sem_wait(&watched->done);
    return watched->status;
}

static int move(bool writes, char *memory, uint64_t offset, uint64_t size_bytes)
{
    struct watched_io watched;

    start(&watched,
          (struct spw_disk_io){writes, memory, offset, size_bytes, .checksums = checksums});
    return finish(&watched);
}

static char *map(uint64_t size_bytes)
{
    char *memory =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    assert_ptr_not_equal(memory, MAP_FAILED);
    return memory;
}

static void open_disk(char *memory, uint64_t size_bytes)
{
    struct spw_disk_request request = {
        test_directory(),
        engine,
        {.depth = 4, .node = SPW_NO_NODE, .arena = memory, .arena_bytes = size_bytes},
        .size_bytes = 256 * SPW_MIB};

    require_engine(spw_disk_engine_names[engine]);
    fallbacks.count = 0;
    disk_faults = (struct disk_faults){0};
    assert_ok(spw_disk_open(&request, &fallbacks, &disk));
    assert_int_equal(disk.stripes.drives->engine_kind, engine);
    file = &disk.stripes.drives->file;
}

static int close_disk(void **state)
{
    spw_disk_close(&disk);
    return 0;
}

static void assert_round_trip(char *memory, uint64_t offset, uint64_t size_bytes)
{
    pattern_write(memory, size_bytes, 0, size_bytes);
    assert_int_equal(move(true, memory, offset, size_bytes), 0);
    memset(memory, 0, size_bytes);
    assert_int_equal(move(false, memory, offset, size_bytes), 0);
    assert_true(pattern_matches(memory, size_bytes, 0, size_bytes));
}

static void odd_lengths_round_trip_inside_and_outside_the_arena(void **state)
{
    static const uint64_t sizes[] = {1, 4095, 4096, 4097, 65535, 65537, 3 * SPW_MIB + 1};
    char *outside = map(ARENA_BYTES);

    open_disk(arena, ARENA_BYTES);
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        assert_round_trip(arena + 4096, i * 4096, sizes[i]);
        assert_round_trip(outside, i * 4096, sizes[i]);
    }
    munmap(outside, ARENA_BYTES);
}

static void short_and_interrupted_transfers_resume(void **state)
{
    uint64_t seed = 3;

    open_disk(arena, ARENA_BYTES);
    disk_faults.stutters = true;
    for (int round = 0; round < 100; round++)
        assert_round_trip(arena, 8192, 1 + random_below(&seed, SPW_MIB));
}

static void more_requests_than_the_depth_all_finish(void **state)
{
    static struct watched_io watched[ARENA_BYTES / 4096];

    open_disk(arena, ARENA_BYTES);
    pattern_write(arena, 7, 0, ARENA_BYTES);
    for (int writes = 1; writes >= 0; writes--) {
        for (size_t i = 0; i < SPW_COUNT(watched); i++)
            start(&watched[i],
                  (struct spw_disk_io){writes, arena + i * 4096, i * 4096, .size_bytes = 4096});
        for (size_t i = 0; i < SPW_COUNT(watched); i++)
            assert_int_equal(finish(&watched[i]), 0);
        if (writes)
            memset(arena, 0, ARENA_BYTES);
    }
    assert_true(pattern_matches(arena, 7, 0, ARENA_BYTES));
}

static void a_request_may_cross_registered_buffers(void **state)
{
    char *large = map(SPW_GIB + SPW_MIB);

    open_disk(large, SPW_GIB + SPW_MIB);
    assert_round_trip(large + SPW_GIB - 8192, 0, 100000);
    spw_disk_close(&disk);
    munmap(large, SPW_GIB + SPW_MIB);
}

static void a_flipped_bit_fails_its_block(void **state)
{
    struct watched_io watched;

    open_disk(arena, ARENA_BYTES);
    assert_round_trip(arena, 4096, 300001);
    disk_flip_bit(4096 + 300000);
    start(&watched, (struct spw_disk_io){false, arena, 4096, 300001, .checksums = checksums});
    assert_int_equal(finish(&watched), -EBADMSG);
    assert_int_equal(watched.io.fault.offset, 4096 + 4 * SPW_BLOCK_BYTES);
}

static void errors_end_a_request_and_later_ones_recover(void **state)
{
    open_disk(arena, ARENA_BYTES);
    disk_faults.write_error = ENOSPC;
    assert_int_equal(move(true, arena, 0, 4096), -ENOSPC);
    disk_faults.write_error = EAGAIN; /* for ever */
    assert_int_equal(move(true, arena, 0, 4096), -EIO);
    disk_faults.write_error = 0;
    disk_faults.vanished = true;
    assert_int_equal(move(false, arena, 0, 4096), -EIO);
    disk_faults.vanished = false;
    assert_int_equal(move(false, arena, file->size_bytes - 4096, 8192), -EIO);
    assert_round_trip(arena, 0, 5000);
}

static void spilled_bytes_stay_out_of_the_page_cache(void **state)
{
    static unsigned char resident[256 * SPW_MIB / 4096];
    size_t resident_count = 0;

    open_disk(arena, ARENA_BYTES);
    if (!file->direct)
        skip();
    for (uint64_t offset = 0; offset < file->size_bytes; offset += ARENA_BYTES) {
        assert_int_equal(move(true, arena, offset, ARENA_BYTES), 0);
        assert_int_equal(move(false, arena, offset, ARENA_BYTES), 0);
    }
    void *view = mmap(NULL, file->size_bytes, PROT_READ, MAP_SHARED, file->fd, 0);
    assert_int_equal(mincore(view, file->size_bytes, resident), 0);
    for (size_t i = 0; i < SPW_COUNT(resident); i++)
        resident_count += resident[i] & 1;
    assert_int_equal(resident_count, 0);
    munmap(view, file->size_bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(odd_lengths_round_trip_inside_and_outside_the_arena, close_disk),
        cmocka_unit_test_teardown(short_and_interrupted_transfers_resume, close_disk),
        cmocka_unit_test_teardown(more_requests_than_the_depth_all_finish, close_disk),
        cmocka_unit_test_teardown(a_request_may_cross_registered_buffers, close_disk),
        cmocka_unit_test_teardown(a_flipped_bit_fails_its_block, close_disk),
        cmocka_unit_test_teardown(errors_end_a_request_and_later_ones_recover, close_disk),
        cmocka_unit_test_teardown(spilled_bytes_stay_out_of_the_page_cache, close_disk),
    };
    int failures = 0;

    arena = map(ARENA_BYTES);
    for (engine = SPW_ENGINE_IO_URING; engine <= SPW_ENGINE_THREADS; engine++)
        failures += cmocka_run_group_tests_name(spw_disk_engine_names[engine], tests, NULL, NULL);
    return failures;
}
