/* doubles: support/faulty_disk */
/* One suite for both engines, and for rings in twos and with a polling thread. */
#include <liburing.h>
#include <sys/mman.h>
#include <unistd.h>

#include "disk/disk_rig.h"
#include "host/node.h"
#include "run/pattern.h"
#include "support/faulty_disk.h"

#define ARENA_BYTES (4 * SPW_MIB)

static const struct variant {
    const char *name;
    enum spw_disk_engine_kind engine;
    unsigned thread_count;
    bool sqpoll;
} variants[] =
    {
        {"io_uring", SPW_ENGINE_IO_URING, 0, false},
        {"two rings that are polled", SPW_ENGINE_IO_URING, 2, true},
        {"threads", SPW_ENGINE_THREADS, 0, false},
},
  *variant;

static struct spw_fallbacks fallbacks;
static struct spw_disk disk;
static const struct spw_spill_file *file;
static char *arena;
static uint64_t checksums[ARENA_BYTES / SPW_IO_UNIT_BYTES];

static int move(bool writes, char *memory, uint64_t offset, uint64_t size_bytes)
{
    struct watched_io watched;

    start_io(&disk, &watched,
             (struct spw_disk_io){writes, memory, offset, size_bytes, .checksums = checksums});
    return finish_io(&watched);
}

static void open_disk(char *memory, uint64_t size_bytes)
{
    enum spw_disk_engine_kind engine = variant->engine;
    struct spw_disk_request request = {test_directory(),
                                       engine,
                                       {.depth = 4,
                                        .thread_count = variant->thread_count,
                                        .sqpoll = variant->sqpoll,
                                        .node = SPW_NO_NODE,
                                        .arena = memory,
                                        .arena_bytes = size_bytes},
                                       .size_bytes = 256 * SPW_MIB};

    require_engine(spw_disk_engine_names[engine]);
    fallbacks.count = 0;
    disk_faults = (struct disk_faults){0};
    assert_ok(spw_disk_open(&request, &fallbacks, &disk));
    assert_int_equal(disk.stripes.drives->engine_kind, engine);
    assert_int_equal(disk.stripes.drives->engine->traits.sqpoll, variant->sqpoll);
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
    char *outside = map_memory(ARENA_BYTES);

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
            start_io(&disk, &watched[i],
                     (struct spw_disk_io){writes, arena + i * 4096, i * 4096, .size_bytes = 4096});
        for (size_t i = 0; i < SPW_COUNT(watched); i++)
            assert_int_equal(finish_io(&watched[i]), 0);
        if (writes)
            memset(arena, 0, ARENA_BYTES);
    }
    assert_true(pattern_matches(arena, 7, 0, ARENA_BYTES));
}

__typeof__(io_uring_register_buffers_update_tag) __real_io_uring_register_buffers_update_tag;
static atomic_uint_least64_t skipped_ns;
static uint64_t ns_per_buffer;

int __wrap_io_uring_register_buffers_update_tag(struct io_uring *ring, unsigned index,
                                                const struct iovec *buffers, const __u64 *tags,
                                                unsigned count)
{
    skipped_ns += ns_per_buffer;
    return __real_io_uring_register_buffers_update_tag(ring, index, buffers, tags, count);
}

__typeof__(io_uring_register_buffers) __real_io_uring_register_buffers;
static bool refuses_empty_entries;

int __wrap_io_uring_register_buffers(struct io_uring *ring, const struct iovec *buffers,
                                     unsigned count)
{
    if (refuses_empty_entries && !buffers[count - 1].iov_base)
        return -EFAULT;
    return __real_io_uring_register_buffers(ring, buffers, count);
}

uint64_t __wrap_spw_deadline(uint64_t timeout_ns)
{
    return skipped_ns + timeout_ns;
}

uint64_t __wrap_spw_now_ns(void)
{
    return skipped_ns;
}

/* The same few pages over and over, since registering would fault in all of a real arena. */
static char *map_mirage(uint64_t size_bytes)
{
    char *start = map_memory(size_bytes);
    int fd = memfd_create("mirage", MFD_CLOEXEC);

    assert_int_equal(ftruncate(fd, ARENA_BYTES), 0);
    for (char *at = start; at < start + size_bytes; at += ARENA_BYTES)
        assert_ptr_equal(
            mmap(at, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0), at);
    close(fd);
    return start;
}

static void an_arena_that_is_slow_to_register_is_registered_in_part(void **state)
{
    const uint64_t size_bytes = 2 * SPW_GIB + ARENA_BYTES;
    char *large = map_mirage(size_bytes);

    ns_per_buffer = SPW_NS_PER_S;
    open_disk(large, size_bytes);
    ns_per_buffer = 0;
    if (variant->engine == SPW_ENGINE_IO_URING && !fallbacks.count)
        assert_int_equal(disk.stripes.drives->engine->traits.registered_bytes, 2 * SPW_GIB);
    assert_round_trip(large + SPW_GIB - 8192, 0, 100000);
    assert_round_trip(large + 2 * SPW_GIB - 8192, 0, 100000);
    spw_disk_close(&disk);
    munmap(large, size_bytes);
}

static void an_old_kernel_registers_the_first_gibibyte(void **state)
{
    const uint64_t size_bytes = SPW_GIB + ARENA_BYTES;
    char *large = map_mirage(size_bytes);

    refuses_empty_entries = true;
    open_disk(large, size_bytes);
    refuses_empty_entries = false;
    if (fallbacks.count) /* the memlock limit may refuse even that */
        assert_null(strstr(fallbacks.entries[0].message, spw_errno_text(EFAULT)));
    else if (variant->engine == SPW_ENGINE_IO_URING)
        assert_int_equal(disk.stripes.drives->engine->traits.registered_bytes, SPW_GIB);
    assert_round_trip(large + SPW_GIB - 8192, 0, 100000);
    spw_disk_close(&disk);
    munmap(large, size_bytes);
}

static void a_flipped_bit_fails_its_block(void **state)
{
    struct watched_io watched;

    open_disk(arena, ARENA_BYTES);
    assert_round_trip(arena, 4096, 300001);
    disk_flip_bit(4096 + 300000);
    start_io(&disk, &watched,
             (struct spw_disk_io){false, arena, 4096, 300001, .checksums = checksums});
    assert_int_equal(finish_io(&watched), -EBADMSG);
    assert_int_equal(watched.io.fault.offset, 4096 + 4 * SPW_IO_UNIT_BYTES);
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
        cmocka_unit_test_teardown(an_arena_that_is_slow_to_register_is_registered_in_part,
                                  close_disk),
        cmocka_unit_test_teardown(an_old_kernel_registers_the_first_gibibyte, close_disk),
        cmocka_unit_test_teardown(a_flipped_bit_fails_its_block, close_disk),
        cmocka_unit_test_teardown(errors_end_a_request_and_later_ones_recover, close_disk),
        cmocka_unit_test_teardown(spilled_bytes_stay_out_of_the_page_cache, close_disk),
    };
    int failures = 0;

    arena = map_memory(ARENA_BYTES);
    for (variant = variants; variant < variants + SPW_COUNT(variants); variant++)
        failures += cmocka_run_group_tests_name(variant->name, tests, NULL, NULL);
    return failures;
}
