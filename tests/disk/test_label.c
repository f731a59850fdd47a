/* The label of a raw device, on a file in memory that stands in for one. */
#include <sys/mman.h>
#include <unistd.h>

#include "disk/label.h"
#include "support/mappings.h"
#include "support/test.h"

#define DEVICE_BYTES (6 * SPW_MIB + 512)

static int fd;

static unsigned reads_kept_from_children;

__typeof__(pread) __real_pread;

ssize_t __wrap_pread(int from, void *data, size_t size, off_t offset)
{
    reads_kept_from_children += is_kept_from_children(data);
    return __real_pread(from, data, size, offset);
}

static int make_device(void **state)
{
    static char noise[DEVICE_BYTES];

    memset(noise, 0x5a, sizeof noise);
    fd = memfd_create("device", MFD_CLOEXEC);
    return write(fd, noise, sizeof noise) != sizeof noise;
}

static int remove_device(void **state)
{
    return close(fd);
}

static void put(uint64_t offset, char byte)
{
    assert_int_equal(pwrite(fd, &byte, 1, (off_t)offset), 1);
}

static int check(void)
{
    return spw_label_check(fd, "/dev/x", DEVICE_BYTES);
}

/* Devices in the field hold these very bytes, so they must never change. */
static void version_1_is_as_documented(void **state)
{
    static const char wanted[40] = "spillway-disk\0\0\0\1\0\0\0\0\0\0\0\0\2\x60";
    char found[sizeof wanted];

    assert_ok(spw_label_write(fd, "/dev/x", DEVICE_BYTES));
    assert_int_equal(pread(fd, found, sizeof found, 0), sizeof found);
    assert_memory_equal(found, wanted, sizeof wanted);
    assert_int_equal(spw_label_usable_bytes(DEVICE_BYTES), 4 * SPW_MIB);
}

static void only_a_formatted_device_is_taken(void **state)
{
    assert_fails(check(), -EMEDIUMTYPE, "run 'spillway disk format /dev/x'");
    assert_ok(spw_label_write(fd, "/dev/x", DEVICE_BYTES));
    put(SPW_MIB, 1);
    put(5 * SPW_MIB - 1, 1);
    assert_ok(check());
}

static void any_byte_in_a_margin_gives_another_user_away(void **state)
{
    static const uint64_t offsets[] = {
        32, 510, 1080, SPW_MIB - 1, 5 * SPW_MIB, 6 * SPW_MIB - 1, DEVICE_BYTES - 1};

    assert_ok(spw_label_write(fd, "/dev/x", DEVICE_BYTES));
    for (size_t i = 0; i < SPW_COUNT(offsets); i++) {
        put(offsets[i], 1);
        assert_fails(check(), -EMEDIUMTYPE, "something else has written");
        put(offsets[i], 0);
    }
    assert_ok(check());
}

static void a_newer_resized_or_tiny_device_is_refused(void **state)
{
    assert_fails(spw_label_write(fd, "/dev/x", SPW_MIB), -EMEDIUMTYPE, "at least 4 MiB");
    assert_ok(spw_label_write(fd, "/dev/x", 5 * SPW_MIB));
    assert_fails(check(), -EMEDIUMTYPE, "had 5 MiB when it was formatted");
    put(16, 2);
    assert_fails(check(), -EMEDIUMTYPE, "version 2");
    assert_int_equal(ftruncate(fd, 100), 0);
    assert_fails(check(), -EIO, "cannot read the label");
}

/* open(2) allows a fork during direct I/O only if the child does not inherit the buffer. */
static void a_forked_child_shares_no_buffer(void **state)
{
    assert_ok(spw_label_write(fd, "/dev/x", DEVICE_BYTES));
    reads_kept_from_children = 0;
    assert_ok(check());
    assert_int_equal(reads_kept_from_children, 2);
}

#define LABEL_TEST(name) cmocka_unit_test_setup_teardown(name, make_device, remove_device)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LABEL_TEST(version_1_is_as_documented),
        LABEL_TEST(only_a_formatted_device_is_taken),
        LABEL_TEST(any_byte_in_a_margin_gives_another_user_away),
        LABEL_TEST(a_newer_resized_or_tiny_device_is_refused),
        LABEL_TEST(a_forked_child_shares_no_buffer),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
