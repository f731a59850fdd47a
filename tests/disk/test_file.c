/* The spill file, on this file system and on made-up ones that lack something. */
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "disk/file.h"
#include "support/rig.h"

static struct quirks {
    bool no_unnamed_files, refuses_direct_writes;
    int allocation_error, write_error;
    long sizeless_type; /* unless 0, the file system is of this type, and states no size */
} quirks;

static struct spw_fallbacks fallbacks;
static struct spw_spill_file file;
static char directory[PATH_MAX];

__typeof__(open) __real_open;
__typeof__(fallocate) __real_fallocate;
__typeof__(pwrite) __real_pwrite;
__typeof__(fstatfs) __real_fstatfs;

static int fail_with(int error)
{
    errno = error;
    return -1;
}

int __wrap_open(const char *path, int flags, mode_t mode)
{
    return quirks.no_unnamed_files ? fail_with(EOPNOTSUPP) : __real_open(path, flags, mode);
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t length)
{
    if (quirks.allocation_error == ENOSPC) /* ext4 keeps what it got */
        assert_int_equal(__real_fallocate(fd, mode, offset, length / 2), 0);
    return quirks.allocation_error ? fail_with(quirks.allocation_error)
                                   : __real_fallocate(fd, mode, offset, length);
}

ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset)
{
    if (quirks.refuses_direct_writes && (fcntl(fd, F_GETFL) & O_DIRECT))
        return fail_with(EINVAL);
    return quirks.write_error ? fail_with(quirks.write_error)
                              : __real_pwrite(fd, data, size, offset);
}

int __wrap_fstatfs(int fd, struct statfs *system)
{
    if (!quirks.sizeless_type)
        return __real_fstatfs(fd, system);
    *system = (struct statfs){.f_type = quirks.sizeless_type, .f_bsize = 4096, .f_frsize = 4096};
    return 0;
}

static int make_directory(void **state)
{
    quirks = (struct quirks){0};
    fallbacks = (struct spw_fallbacks){0};
    file.fd = -1;
    snprintf(directory, sizeof directory, "%s/spillway-test-XXXXXX", test_directory());
    return !mkdtemp(directory);
}

/* Fails unless the directory is empty, while the file is still open. */
static int remove_directory(void **state)
{
    int result = rmdir(directory);

    spw_spill_file_close(&file);
    return result;
}

static struct stat status_of_file(void)
{
    struct stat status;

    assert_int_equal(fstat(file.fd, &status), 0);
    return status;
}

static void it_is_unnamed_private_and_preallocated(void **state)
{
    for (int variant = 0; variant < 2; variant++) {
        quirks.no_unnamed_files = variant;
        spw_spill_file_close(&file);
        assert_ok(spw_spill_file_open(directory, &fallbacks, &file));
        assert_ok(spw_spill_file_grow(&file, 8 * SPW_MIB));
        assert_int_equal(status_of_file().st_nlink, 0);
        assert_int_equal(status_of_file().st_mode & 0777, 0600);
        assert_true(status_of_file().st_blocks >= 8 * 2048);
        assert_true(fcntl(file.fd, F_GETFD) & FD_CLOEXEC);
    }
}

static void a_full_disk_gets_its_blocks_back(void **state)
{
    assert_ok(spw_spill_file_open(directory, &fallbacks, &file));
    assert_fails(spw_spill_file_grow(&file, 1000 * SPW_TIB), -ENOSPC, directory);
    quirks.allocation_error = ENOSPC;
    assert_fails(spw_spill_file_grow(&file, 64 * SPW_MIB), -ENOSPC, "to 64 MiB: No space left");
    assert_int_equal(status_of_file().st_size, 4096);
    assert_true(status_of_file().st_blocks < 2048);
    quirks.allocation_error = 0;
    assert_ok(spw_spill_file_grow(&file, SPW_MIB));
}

static void direct_io_that_only_opens_is_a_fallback(void **state)
{
    quirks.refuses_direct_writes = true;
    fallbacks.strict = true;
    assert_fails(spw_spill_file_open(directory, &fallbacks, &file), -ENOTSUP, directory);
    fallbacks.strict = false;
    assert_ok(spw_spill_file_open(directory, &fallbacks, &file));
    assert_false(file.direct);
    assert_string_equal(fallbacks.entries[0].topic, "disk.direct");
}

static void a_file_system_in_memory_is_a_fallback(void **state)
{
    struct statfs system;

    if (access("/dev/shm", W_OK) || statfs("/dev/shm", &system) || system.f_type != TMPFS_MAGIC)
        skip();
    assert_ok(spw_spill_file_open("/dev/shm", &fallbacks, &file));
    assert_contains(fallbacks.entries[0].message, "is in memory");
}

static void memory_limits_a_file_system_in_it_that_states_no_size(void **state)
{
    quirks.sizeless_type = RAMFS_MAGIC;
    assert_ok(spw_spill_file_open(directory, &fallbacks, &file));
    assert_contains(fallbacks.entries[0].message, "is in memory");
    assert_ok(spw_spill_file_grow(&file, SPW_MIB));
    assert_fails(spw_spill_file_grow(&file, 1000 * SPW_TIB), -ENOSPC, directory);
}

static void another_that_states_no_size_is_not_called_full(void **state)
{
    quirks.sizeless_type = NFS_SUPER_MAGIC;
    assert_fails(spw_spill_file_open(directory, &fallbacks, &file), -ENOSPC, "does not say how");
}

static void no_preallocation_is_a_fallback(void **state)
{
    quirks.allocation_error = EOPNOTSUPP;
    assert_ok(spw_spill_file_open(directory, &fallbacks, &file));
    assert_string_equal(fallbacks.entries[0].topic, "disk.preallocation");
    assert_ok(spw_spill_file_grow(&file, SPW_MIB));
    assert_int_equal(status_of_file().st_size, SPW_MIB);
}

static void unusable_places_are_refused_by_name(void **state)
{
    assert_fails(spw_spill_file_open("/no/such", &fallbacks, &file), -ENOENT, "'/no/such'");
    assert_fails(spw_spill_file_open("/dev/null", &fallbacks, &file), -ENOTDIR, "a directory");
    quirks.write_error = EIO;
    assert_fails(spw_spill_file_open(directory, &fallbacks, &file), -EIO, "a test write");
}

#define FILE_TEST(name) cmocka_unit_test_setup_teardown(name, make_directory, remove_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FILE_TEST(it_is_unnamed_private_and_preallocated),
        FILE_TEST(a_full_disk_gets_its_blocks_back),
        FILE_TEST(direct_io_that_only_opens_is_a_fallback),
        FILE_TEST(a_file_system_in_memory_is_a_fallback),
        FILE_TEST(memory_limits_a_file_system_in_it_that_states_no_size),
        FILE_TEST(another_that_states_no_size_is_not_called_full),
        FILE_TEST(no_preallocation_is_a_fallback),
        FILE_TEST(unusable_places_are_refused_by_name),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
