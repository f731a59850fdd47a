/* doubles: support/faulty_disk */
/* Several drives: how the tier is dealt out, and what happens when some fail. */
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "disk/disk_rig.h"
#include "disk/shares.h"
#include "host/node.h"
#include "support/faulty_disk.h"

enum { MOST_DRIVES = 4, IN_FLIGHT = 4 };
#define STRIPE_BYTES (4 * SPW_IO_UNIT_BYTES)
#define TIER_BYTES (8 * SPW_MIB + 12 * SPW_KIB)

static char folders[MOST_DRIVES][256], logged[SPW_MESSAGE_BYTES];
static atomic_uint log_count, grown_count;
static struct spw_fallbacks fallbacks;
static struct spw_disk disk;
static struct spw_drive *drives;
static char *memory, *model;
static uint64_t room_bytes[MOST_DRIVES]; /* 0 leaves it to the file system */

__typeof__(spw_spill_file_capacity) __real_spw_spill_file_capacity;
__typeof__(spw_spill_file_grow) __real_spw_spill_file_grow;

static uint64_t room_of(const struct spw_spill_file *file)
{
    for (size_t i = 0; i < MOST_DRIVES; i++)
        if (room_bytes[i] && !strcmp(file->path, folders[i]))
            return room_bytes[i];
    return UINT64_MAX;
}

/* The last drive finds out only by growing, as when another process takes the room. */
uint64_t __wrap_spw_spill_file_capacity(const struct spw_spill_file *file)
{
    uint64_t real_bytes = __real_spw_spill_file_capacity(file);

    return strcmp(file->path, folders[MOST_DRIVES - 1]) ? spw_min(real_bytes, room_of(file))
                                                        : real_bytes;
}

int __wrap_spw_spill_file_grow(struct spw_spill_file *file, uint64_t size_bytes)
{
    int status =
        __real_spw_spill_file_grow(file, size_bytes > room_of(file) ? 1000 * SPW_TIB : size_bytes);

    grown_count += !status;
    return status;
}

static void note(void *context, const char *message)
{
    if (strstr(message, "retired") && !log_count++)
        snprintf(logged, sizeof logged, "%s", message);
}

static int try_open(const char *paths, uint64_t size_bytes, struct spw_number_list shares)
{
    struct spw_disk_request request = {
        paths,      SPW_ENGINE_AUTO,   {.depth = 8, .node = SPW_NO_NODE},
        size_bytes, SPW_IO_UNIT_BYTES, shares};

    disk_faults = (struct disk_faults){0};
    fallbacks = (struct spw_fallbacks){.log = note};
    log_count = 0;
    int status = spw_disk_open(&request, &fallbacks, &disk);
    drives = disk.stripes.drives;
    return status;
}

static int try_drives(uint64_t size_bytes, struct spw_number_list shares)
{
    char paths[PATH_MAX] = "";

    for (size_t i = 0; i < shares.count; i++)
        snprintf(paths + strlen(paths), sizeof paths - strlen(paths), " %s ,", folders[i]);
    return try_open(paths, size_bytes, shares);
}

#define SHARES(...) \
    ((struct spw_number_list){{__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}) / sizeof(int)})

static int close_disk(void **state)
{
    spw_disk_close(&disk);
    memset(room_bytes, 0, sizeof room_bytes);
    return 0;
}

static void start(struct watched_io *watched, bool writes, uint64_t offset, uint64_t size_bytes)
{
    start_io(&disk, watched,
             (struct spw_disk_io){writes, memory + offset, offset, .size_bytes = size_bytes});
}

static int move(bool writes, uint64_t offset, uint64_t size_bytes)
{
    struct watched_io watched;

    start(&watched, writes, offset, size_bytes);
    return finish_io(&watched) ? spw_disk_explain(&watched.io.fault, "it") : 0;
}

static void renew(uint64_t *seed, uint64_t offset, uint64_t size_bytes)
{
    for (uint64_t at = offset; at < offset + size_bytes; at += 512) {
        uint64_t word = random_next(seed);

        memcpy(model + at, &word, sizeof word);
    }
    memcpy(memory + offset, model + offset, size_bytes);
}

static void fill(uint64_t seed)
{
    renew(&seed, 0, TIER_BYTES);
    assert_ok(move(true, 0, TIER_BYTES));
}

static void assert_holds_model(uint64_t offset, uint64_t size_bytes)
{
    memset(memory + offset, 0xee, size_bytes);
    assert_ok(move(false, offset, size_bytes));
    assert_true(!memcmp(memory + offset, model + offset, size_bytes));
}

static void every_stretch_is_dealt_by_the_shares(void **state)
{
    assert_ok(try_drives(0, SHARES(3, 1, 4)));
    for (uint64_t size_bytes = SPW_MIB; size_bytes <= 16 * SPW_MIB; size_bytes += SPW_MIB)
        assert_ok(spw_disk_grow(&disk, size_bytes));
    for (uint64_t first = 0; first < 56; first++) {
        unsigned counts[3] = {0};

        for (uint64_t i = first; i < first + 8; i++)
            counts[spw_stripes_drive_at(&disk.stripes, i * STRIPE_BYTES) - drives]++;
        assert_true(counts[0] == 3 && counts[1] == 1 && counts[2] == 4);
    }
    assert_int_equal(drives[1].file.size_bytes, 2 * SPW_MIB);
}

static void the_files_together_are_exactly_the_size(void **state)
{
    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    assert_int_equal(drives[0].file.size_bytes + drives[1].file.size_bytes, TIER_BYTES);
    fill(1);
    assert_holds_model(0, TIER_BYTES);
    assert_int_equal(drives[1].written_bytes, 4 * SPW_MIB);
    assert_int_equal(drives[1].read_bytes, 4 * SPW_MIB);
}

static void full_drives_leave_their_part_to_the_others(void **state)
{
    room_bytes[0] = room_bytes[3] = SPW_MIB;
    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1, 1, 1)));
    assert_int_equal(drives[0].file.size_bytes, SPW_MIB);
    assert_true(drives[3].file.size_bytes <= SPW_MIB);
    fill(2);
    assert_holds_model(0, TIER_BYTES);
}

static void growing_past_all_room_fails_and_takes_none(void **state)
{
    room_bytes[0] = room_bytes[1] = room_bytes[2] = room_bytes[3] = 2 * SPW_MIB;
    assert_ok(try_drives(0, SHARES(1, 1, 1, 1)));
    assert_ok(spw_disk_grow(&disk, 4 * SPW_MIB));
    assert_fails(spw_disk_grow(&disk, 9 * SPW_MIB), -ENOSPC,
                 "4 drives of disk.path cannot hold 9 MiB");
    for (size_t i = 0; i < MOST_DRIVES; i++)
        assert_int_equal(drives[i].file.size_bytes, SPW_MIB);
    assert_ok(spw_disk_grow(&disk, 8 * SPW_MIB));
}

/* Writes that do not overlap, in flight together, at any sector. */
static void write_at_random(uint64_t *seed)
{
    const uint64_t part_sectors = TIER_BYTES / SPW_SECTOR_BYTES / IN_FLIGHT;
    struct watched_io watched[IN_FLIGHT];

    for (size_t i = 0; i < IN_FLIGHT; i++) {
        uint64_t count = 1 + random_below(seed, 150);
        uint64_t first = i * part_sectors + random_below(seed, part_sectors - count);

        renew(seed, first * SPW_SECTOR_BYTES, count * SPW_SECTOR_BYTES);
        start(&watched[i], true, first * SPW_SECTOR_BYTES, count * SPW_SECTOR_BYTES);
    }
    for (size_t i = 0; i < IN_FLIGHT; i++)
        assert_int_equal(finish_io(&watched[i]), 0);
}

static void nothing_is_lost_as_drives_fail_writes_one_by_one(void **state)
{
    for (uint64_t round = 0; round < 6; round++) {
        uint64_t seed = round;
        unsigned survivor = (unsigned)random_below(&seed, MOST_DRIVES);

        assert_ok(try_drives(TIER_BYTES, SHARES(2, 1, 3, 2)));
        fill(round);
        disk_faults.spared = (1U << MOST_DRIVES) - 1;
        disk_faults.write_error = round % 2 ? EIO : ENOSPC;
        disk_faults.stutters = round % 3 == 0;
        for (unsigned i = 1; i < MOST_DRIVES; i++) {
            disk_faults.spared &= ~(1U << (survivor + i) % MOST_DRIVES);
            for (int write = 0; write < 5; write++)
                write_at_random(&seed);
            assert_holds_model(0, TIER_BYTES);
        }
        fill(round + 100);
        disk_faults.read_error = EIO; /* by now the survivor has all */
        assert_holds_model(0, TIER_BYTES);
        assert_int_equal(log_count, MOST_DRIVES - 1);
        for (unsigned i = 0; i < MOST_DRIVES; i++)
            assert_int_equal(drives[i].state, i == survivor ? SPW_DRIVE_OK : SPW_DRIVE_RETIRED);
        spw_disk_close(&disk);
    }
}

static void a_removed_drive_loses_only_what_it_held(void **state)
{
    uint64_t seed = 0;

    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    fill(3);
    disk_faults.spared = 1;
    disk_faults.vanished = true;
    assert_holds_model(0, STRIPE_BYTES);
    assert_fails(move(false, STRIPE_BYTES, 4096), -EIO, "it was removed");
    assert_contains(spw_last_error(), folders[1]);

    renew(&seed, STRIPE_BYTES, 8192);
    assert_ok(move(true, STRIPE_BYTES, 8192));
    assert_contains(logged, folders[1]);
    assert_holds_model(0, STRIPE_BYTES + 8192);
    assert_int_equal(move(false, STRIPE_BYTES + 8192, 4096), -EIO);
}

static void the_last_drive_is_never_retired_and_recovers(void **state)
{
    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    fill(4);
    disk_faults.write_error = ENODATA;
    assert_fails(move(true, 0, 4096), -EIO, "medium error");
    assert_true(drives[0].state == SPW_DRIVE_RETIRED && drives[1].state == SPW_DRIVE_FAILING);
    assert_holds_model(4096, TIER_BYTES - 4096);
    disk_faults.write_error = 0;
    fill(5);
    assert_int_equal(drives[1].state, SPW_DRIVE_OK);
    assert_holds_model(0, TIER_BYTES);
}

static void a_retired_drive_is_tried_where_no_other_has_room(void **state)
{
    room_bytes[1] = 4 * SPW_MIB;
    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    disk_faults.spared = 2;
    disk_faults.write_error = EIO;
    assert_fails(move(true, 0, 4096), -EIO, folders[0]);
    disk_faults.write_error = 0;
    fill(6);
    assert_holds_model(0, TIER_BYTES);
}

static void a_limit_retires_no_drive(void **state)
{
    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    disk_faults.write_error = EFBIG;
    assert_int_equal(move(true, 0, 4096), -EFBIG);
    assert_int_equal(drives[0].state, SPW_DRIVE_OK);
}

static void a_cancelled_request_names_the_limit_on_threads(void **state)
{
    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    disk_faults.read_error = ECANCELED;
    assert_fails(move(false, 0, 4096), -ECANCELED, "ulimit -u");
}

static void a_raw_device_has_no_file_size_limit(void **state)
{
    struct spw_attempt attempt = {.writes = true, .offset = SPW_TIB, .size_bytes = 4096};
    struct spw_drive file = {0}, raw = {.file.raw_bytes = 2 * SPW_TIB};
    struct rlimit usual;

    assert_ok(getrlimit(RLIMIT_FSIZE, &usual));
    assert_ok(setrlimit(RLIMIT_FSIZE,
                        &(struct rlimit){spw_min(usual.rlim_cur, SPW_GIB), usual.rlim_max}));
    assert_int_equal(spw_fault_of(&attempt, &file, -EIO).status, -EFBIG);
    assert_int_equal(spw_fault_of(&attempt, &raw, -EIO).status, -EIO);
    assert_ok(setrlimit(RLIMIT_FSIZE, &usual));
}

/* Growing a file waits for its I/O, which on such a drive ends only while its thread runs. */
static void a_polled_drive_that_fails_goes_on_polling_while_files_grow(void **state)
{
    struct watched_io failed, later;

    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    fill(7);
    drives[0].engine->traits.iopoll = true;
    disk_faults.spared = 2;
    disk_faults.write_error = EIO;
    pthread_mutex_lock(&disk.stripes.deal_lock);
    start(&failed, true, 0, 4096);
    while (!drives[0].errors)
        usleep(100);
    assert_holds_model(4096, 4096);
    start(&later, true, 2 * STRIPE_BYTES, 4096);
    assert_holds_model(4096, 4096);
    pthread_mutex_unlock(&disk.stripes.deal_lock);
    assert_ok(finish_io(&failed));
    assert_ok(finish_io(&later));
    assert_int_equal(drives[0].errors, 1);
    assert_holds_model(0, TIER_BYTES);
}

static void a_size_that_cannot_fit_is_refused_before_anything_is_taken(void **state)
{
    assert_ok(try_drives(0, SHARES(1, 1, 1)));
    uint64_t free_bytes = spw_spill_file_room(&drives->file);
    spw_disk_close(&disk);

    grown_count = 0;
    assert_fails(try_drives(1024 * SPW_TIB, SHARES(1, 1, 1)), -ENOSPC, "cannot hold 1");
    assert_fails(try_drives(2 * free_bytes, SHARES(1, 1, 1)), -ENOSPC, "No space left");
    assert_int_equal(grown_count, 0);
}

static void a_bad_block_names_each_drive_that_it_lies_on(void **state)
{
    uint64_t checksums[2];
    struct spw_disk_io io = {true, memory, STRIPE_BYTES - 4096, 2 * SPW_IO_UNIT_BYTES,
                             .checksums = checksums};
    struct watched_io watched;

    assert_ok(try_drives(TIER_BYTES, SHARES(1, 1)));
    for (int block = 0; block < 2; block++) {
        io.writes = true;
        start_io(&disk, &watched, io);
        assert_ok(finish_io(&watched));
        disk_flip_bit(block * SPW_IO_UNIT_BYTES);
        io.writes = false;
        start_io(&disk, &watched, io);
        assert_int_equal(finish_io(&watched), -EBADMSG);
        assert_fails(spw_disk_explain(&watched.io.fault, "it"), -EBADMSG, folders[1]);
        assert_int_equal(strstr(spw_last_error(), folders[0]) != NULL, block == 0);
    }
}

static void shares_follow_speed_beyond_noise(void **state)
{
    assert_int_equal(spw_share_for(6.1e9, 7e9), spw_share_for(7e9, 7e9));
    assert_int_equal(spw_share_for(3.5e9, 7e9) * 2, spw_share_for(7e9, 7e9));
    assert_int_equal(spw_share_for(1e6, 7e9), 1);
}

static void racing_the_drives_leaves_nothing_behind(void **state)
{
    char paths[PATH_MAX];

    if (access("/dev/shm", W_OK))
        skip();
    snprintf(paths, sizeof paths, "%s,/dev/shm", folders[0]);
    assert_ok(try_open(paths, TIER_BYTES, (struct spw_number_list){0}));
    assert_int_equal(spw_max(drives[0].share, drives[1].share), spw_share_for(1, 1));
    assert_int_equal(drives[0].file.size_bytes + drives[1].file.size_bytes, TIER_BYTES);
    assert_int_equal(drives[0].written_bytes + drives[1].read_bytes, 0);
}

static void wrong_lists_are_refused(void **state)
{
    char paths[PATH_MAX];

    assert_fails(try_open(" , ", 0, SHARES(1)), -EINVAL, "names no directory");
    assert_fails(try_open(folders[0], 0, SHARES(1, 2)), -EINVAL,
                 "for 2 drives, but disk.path has 1");
    snprintf(paths, sizeof paths, "%s,%s/.", folders[0], folders[0]);
    assert_fails(try_open(paths, 0, SHARES(1, 1)), -EINVAL, "one place twice");
    snprintf(paths, sizeof paths, "%s,/no/such", folders[0]);
    assert_fails(try_open(paths, 0, SHARES(1, 1)), -ENOENT, "'/no/such'");
}

static int make_folders(void **state)
{
    memory = map_memory(TIER_BYTES);
    model = map_memory(TIER_BYTES);
    for (size_t i = 0; i < MOST_DRIVES; i++) {
        snprintf(folders[i], sizeof folders[i], "%s/spillway-test-XXXXXX", test_directory());
        assert_non_null(mkdtemp(folders[i]));
    }
    return 0;
}

static int remove_folders(void **state)
{
    for (size_t i = 0; i < MOST_DRIVES; i++)
        assert_int_equal(rmdir(folders[i]), 0);
    return 0;
}

#define DISK_TEST(name) cmocka_unit_test_teardown(name, close_disk)

int main(void)
{
    const struct CMUnitTest tests[] = {
        DISK_TEST(every_stretch_is_dealt_by_the_shares),
        DISK_TEST(the_files_together_are_exactly_the_size),
        DISK_TEST(full_drives_leave_their_part_to_the_others),
        DISK_TEST(growing_past_all_room_fails_and_takes_none),
        DISK_TEST(nothing_is_lost_as_drives_fail_writes_one_by_one),
        DISK_TEST(a_removed_drive_loses_only_what_it_held),
        DISK_TEST(the_last_drive_is_never_retired_and_recovers),
        DISK_TEST(a_retired_drive_is_tried_where_no_other_has_room),
        DISK_TEST(a_limit_retires_no_drive),
        DISK_TEST(a_cancelled_request_names_the_limit_on_threads),
        cmocka_unit_test(a_raw_device_has_no_file_size_limit),
        DISK_TEST(a_polled_drive_that_fails_goes_on_polling_while_files_grow),
        DISK_TEST(a_size_that_cannot_fit_is_refused_before_anything_is_taken),
        DISK_TEST(a_bad_block_names_each_drive_that_it_lies_on),
        cmocka_unit_test(shares_follow_speed_beyond_noise),
        DISK_TEST(racing_the_drives_leaves_nothing_behind),
        DISK_TEST(wrong_lists_are_refused),
    };

    return cmocka_run_group_tests(tests, make_folders, remove_folders);
}
