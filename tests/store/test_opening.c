/* Creating, locking and refusing the file. */
/* doubles: support/scarce_heap */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/ledger.h"
#include "support/scarce_heap.h"

static struct {
    int allocation_error, sync_error;
    bool refuses_direct, interrupts_syncs;
    unsigned sync_count;
    uint64_t free_bytes;        /* unless 0 */
    struct spw_store *to_close; /* when an opener pauses for the lock */
    bool deletes;
} quirks;

__typeof__(fallocate) __real_fallocate;
__typeof__(fsync) __real_fsync;
__typeof__(fdatasync) __real_fdatasync;
__typeof__(pread) __real_pread;
__typeof__(fstatfs) __real_fstatfs;

static int fail_with(int error)
{
    errno = error;
    return -1;
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t length)
{
    return quirks.allocation_error ? fail_with(quirks.allocation_error)
                                   : __real_fallocate(fd, mode, offset, length);
}

static bool is_interrupted(void)
{
    return quirks.interrupts_syncs && ++quirks.sync_count % 2;
}

int __wrap_fdatasync(int fd)
{
    return is_interrupted() ? fail_with(EINTR) : __real_fdatasync(fd);
}

int __wrap_fsync(int fd)
{
    if (is_interrupted())
        return fail_with(EINTR);
    return quirks.sync_error ? fail_with(quirks.sync_error) : __real_fsync(fd);
}

ssize_t __wrap_pread(int fd, void *data, size_t size_bytes, off_t offset)
{
    if (quirks.refuses_direct && (fcntl(fd, F_GETFL) & O_DIRECT))
        return fail_with(EINVAL);
    return __real_pread(fd, data, size_bytes, offset);
}

int __wrap_fstatfs(int fd, struct statfs *system)
{
    int result = __real_fstatfs(fd, system);

    if (!result && quirks.free_bytes)
        system->f_bavail = quirks.free_bytes / system->f_frsize;
    return result;
}

int __wrap_nanosleep(const struct timespec *pause, struct timespec *left)
{
    if (quirks.to_close && quirks.deletes)
        unlink(store_path);
    spw_store_close(quirks.to_close, true);
    quirks.to_close = NULL;
    return 0;
}

static int set_up(void **state)
{
    memset(&quirks, 0, sizeof quirks);
    return store_folder_make(state);
}

static struct stat status_of_store(void)
{
    struct stat file;

    assert_int_equal(stat(store_path, &file), 0);
    return file;
}

/* Gives the size of the file. */
static uint64_t open_and_close(uint64_t size_bytes)
{
    struct spw_store *store;

    assert_ok(try_store("model", size_bytes, &store));
    assert_int_equal(spw_store_facts(store)->file_bytes, status_of_store().st_size);
    assert_false(fcntl(spw_store_facts(store)->fd, F_GETFL) & O_NONBLOCK);
    spw_store_close(store, true);
    return status_of_store().st_size;
}

static void assert_refused_untouched(uint64_t size_bytes, int status, const char *part)
{
    uint64_t digest = store_digest();
    struct spw_store *store;

    assert_fails(try_store("model", size_bytes, &store), status, part);
    assert_fails(try_store(NULL, size_bytes, &store), status, store_path);
    assert_int_equal(store_digest(), digest);
}

static void assert_not_created(uint64_t size_bytes, int status, const char *part)
{
    struct spw_store *store;

    assert_fails(try_store("model", size_bytes, &store), status, part);
    assert_int_equal(access(store_path, F_OK), -1);
}

static void test_a_new_store_is_private_and_allocated(void **state)
{
    struct spw_store_facts facts;

    assert_int_equal(open_and_close(3 * SPW_MIB + 5000), 3 * SPW_MIB + 4096);
    assert_int_equal(status_of_store().st_mode & 0777, 0600);
    assert_true((uint64_t)status_of_store().st_blocks * 512 >= 3 * SPW_MIB);
    ledger_read(&facts);
    assert_true(facts.was_closed);
    assert_string_equal(facts.spaces[0].text, "model");
}

static void test_a_store_keeps_its_size(void **state)
{
    assert_not_created(SPW_MIB - 1, -EINVAL, "takes from 1 MiB");
    quirks.free_bytes = 9 * SPW_MIB;
    assert_int_equal(open_and_close(0), 4 * SPW_MIB);
    quirks.free_bytes = 4096;
    assert_int_equal(open_and_close(0), 4 * SPW_MIB);
    assert_int_equal(open_and_close(4 * SPW_MIB), 4 * SPW_MIB);
    assert_refused_untouched(2 * SPW_MIB, -EINVAL,
                             "4 MiB (4194304 bytes), and cache.disk_size asks for 2 MiB");
}

static void test_a_failed_creation_leaves_nothing(void **state)
{
    struct spw_store *store;

    quirks.free_bytes = 3 * SPW_MIB;
    assert_not_created(4 * SPW_MIB, -ENOSPC, "has 3 MiB free");
    quirks.allocation_error = EDQUOT;
    assert_not_created(SPW_MIB, -EDQUOT, "lower cache.disk_size");
    quirks.allocation_error = 0;
    quirks.sync_error = EIO;
    assert_not_created(SPW_MIB, -EIO, "sync the directory");

    store_poke("", 0, 0);
    assert_int_equal(try_store("model", SPW_MIB, &store), -EIO);
    assert_int_equal(status_of_store().st_size, 0);
    assert_fails(try_store(NULL, 0, &store), -EMEDIUMTYPE, "holds no store yet");
}

/* As on NFS or FUSE, in a program that handles signals. */
static void test_an_interrupted_sync_is_made_again(void **state)
{
    quirks.interrupts_syncs = true;
    assert_int_equal(open_and_close(SPW_MIB), SPW_MIB);
    assert_true(quirks.sync_count >= 4);
    assert_int_equal(quirks.sync_count % 2, 0);
}

static int try_under_limit(uint64_t limit_bytes, uint64_t size_bytes)
{
    struct spw_store *store = NULL;
    struct rlimit usual;

    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit_bytes, usual.rlim_max});
    int status = try_store("model", size_bytes, &store);
    setrlimit(RLIMIT_FSIZE, &usual);
    spw_store_close(store, true);
    return status;
}

static void test_the_file_size_limit_raises_no_signal(void **state)
{
    assert_fails(try_under_limit(0, 0), -EFBIG, "ulimit -f");
    assert_fails(try_under_limit(SPW_MIB, 2 * SPW_MIB), -EFBIG, "ulimit -f");
    assert_int_equal(access(store_path, F_OK), -1);
    assert_ok(try_under_limit(2 * SPW_MIB + 1, 0));
    assert_fails(try_under_limit(SPW_MIB, 0), -EFBIG, "needs 2 MiB");
    assert_int_equal(open_and_close(0), 2 * SPW_MIB);
}

static void test_fallbacks_are_reported_or_refused(void **state)
{
    store_fallbacks.strict = quirks.refuses_direct = true;
    assert_not_created(SPW_MIB, -ENOTSUP, "outside the budgets");
    quirks.allocation_error = EOPNOTSUPP;
    assert_not_created(SPW_MIB, -ENOTSUP, "cannot preallocate");

    store_fallbacks.strict = false;
    assert_int_equal(open_and_close(SPW_MIB), SPW_MIB);
    assert_string_equal(store_fallbacks.entries[0].topic, "cache.preallocation");
    assert_string_equal(store_fallbacks.entries[1].topic, "cache.direct");
}

static void test_other_files_are_refused_untouched(void **state)
{
    static const char zeros[8192];

    store_poke("x", 1, 0);
    assert_refused_untouched(0, -EMEDIUMTYPE, "is not a Spillway store");
    store_poke(zeros, sizeof zeros, 0);
    assert_refused_untouched(0, -EMEDIUMTYPE, "is not a Spillway store");
    unlink(store_path);

    open_and_close(SPW_MIB);
    store_poke("x", 1, SPW_MIB);
    assert_refused_untouched(0, -EBADMSG, "extended");
    assert_int_equal(truncate(store_path, SPW_MIB - 4096), 0);
    assert_refused_untouched(0, -EBADMSG, "truncated from 1048576 bytes to 1044480");
    assert_int_equal(truncate(store_path, 512), 0);
    assert_refused_untouched(0, -EBADMSG, "truncated");
    store_poke("\2", 1, 16);
    assert_refused_untouched(0, -EPROTONOSUPPORT, "format version 2");
}

static void test_what_is_no_file_is_refused_at_once(void **state)
{
    struct spw_store *store;

    assert_fails(try_store(NULL, 0, &store), -ENOENT, store_path);
    assert_int_equal(mkfifo(store_path, 0600), 0);
    assert_fails(try_store(NULL, 0, &store), -EMEDIUMTYPE, "a pipe");
    assert_fails(try_store("model", 0, &store), -EMEDIUMTYPE, "a pipe");
    assert_int_equal(unlink(store_path) | mkdir(store_path, 0700), 0);
    assert_fails(try_store("model", 0, &store), -EMEDIUMTYPE, "a directory");
}

static void test_a_writer_is_alone_and_readers_share(void **state)
{
    struct spw_store *first, *second, *third;

    assert_ok(try_store("model", SPW_MIB, &first));
    assert_refused_untouched(0, -EBUSY, "is busy");
    /* As a forked child would, this keeps the descriptor open. */
    int copy = dup(spw_store_facts(first)->fd);
    spw_store_close(first, true);

    assert_ok(try_store(NULL, 0, &first));
    assert_ok(try_store(NULL, 0, &second));
    assert_fails(try_store("model", 0, &third), -EBUSY, "its own cache.path");
    spw_store_close(first, true);
    spw_store_close(second, true);
    close(copy);
}

/* It ends once its own child runs, which lives until `lifeline` is closed. */
static _Noreturn void open_fork_and_crash(const int lifeline[2])
{
    struct spw_store *store;
    int ready[2];
    char byte = 0;

    close(lifeline[1]);
    if (try_store("model", SPW_MIB, &store) || pipe(ready))
        _exit(1);
    if (!fork())
        _exit(write(ready[1], &byte, 1) != 1 || read(lifeline[0], &byte, 1));
    close(ready[1]);
    _exit(read(ready[0], &byte, 1) != 1);
}

static void test_a_child_that_outlives_a_crash_holds_no_lock(void **state)
{
    int lifeline[2], outcome;

    assert_int_equal(pipe(lifeline), 0);
    pid_t owner = fork();
    if (!owner)
        open_fork_and_crash(lifeline);
    assert_int_equal(waitpid(owner, &outcome, 0), owner);
    assert_int_equal(outcome, 0);
    assert_int_equal(open_and_close(0), SPW_MIB);
    close(lifeline[0]);
    close(lifeline[1]);
}

static void test_a_fork_leaves_the_lock_with_its_owner(void **state)
{
    struct spw_store *store;
    int outcome;

    assert_ok(try_store("model", SPW_MIB, &store));
    pid_t child = fork();
    if (!child)
        _exit(0);
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_refused_untouched(0, -EBUSY, "is busy");
    spw_store_close(store, true);
}

static void test_a_lock_is_waited_for_and_a_deleted_file_is_not_used(void **state)
{
    assert_ok(try_store("model", SPW_MIB, &quirks.to_close));
    assert_int_equal(open_and_close(0), SPW_MIB);

    quirks.deletes = true;
    assert_ok(try_store("model", SPW_MIB, &quirks.to_close));
    assert_int_equal(open_and_close(2 * SPW_MIB), 2 * SPW_MIB);
}

static int attempt_to_open(void *context)
{
    struct spw_store *store = NULL;
    int status = try_store("model", SPW_MIB, &store);

    spw_store_close(store, true);
    assert_int_equal(access(store_path, F_OK), status ? -1 : 0);
    return status;
}

static void test_any_allocation_may_fail(void **state)
{
    assert_true(fail_each_allocation(attempt_to_open, NULL) > 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, store_folder_remove)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_a_new_store_is_private_and_allocated),
        TEST(test_a_store_keeps_its_size),
        TEST(test_a_failed_creation_leaves_nothing),
        TEST(test_an_interrupted_sync_is_made_again),
        TEST(test_the_file_size_limit_raises_no_signal),
        TEST(test_fallbacks_are_reported_or_refused),
        TEST(test_other_files_are_refused_untouched),
        TEST(test_what_is_no_file_is_refused_at_once),
        TEST(test_a_writer_is_alone_and_readers_share),
        TEST(test_a_child_that_outlives_a_crash_holds_no_lock),
        TEST(test_a_fork_leaves_the_lock_with_its_owner),
        TEST(test_a_lock_is_waited_for_and_a_deleted_file_is_not_used),
        TEST(test_any_allocation_may_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
