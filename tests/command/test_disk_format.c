/* What needs no block device. tests/vm has the rest. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "command/process.h"
#include "disk_signatures.h"

static void what_is_no_block_device_is_refused_and_left_alone(void **state)
{
    char path[PATH_MAX], found[16] = "";

    snprintf(path, sizeof path, "%s/spillway-test-XXXXXX", test_directory());
    int fd = mkstemp(path);
    assert_int_equal(pwrite(fd, "precious", 8, 0), 8);
    const struct process *process = spillway("disk format %s", path);
    unlink(path);
    assert_refused(process, 2, "it is not a block device");
    assert_int_equal(read(fd, found, sizeof found), 8);
    assert_string_equal(found, "precious");
    close(fd);

    assert_refused(spillway("disk format %s", test_directory()), 2, "takes a directory as it is");
    assert_refused(spillway("disk format no-such-drive"), 2, "'no-such-drive': No such file");
}

static void wrong_usage_is_explained(void **state)
{
    assert_refused(spillway("disk format"), 2, "there is no device to format");
    assert_refused(spillway("disk format --force no-such-drive"), 2, "--force");
    assert_refused(spillway("disk fromat"), 2, "did you mean 'format'?");
    assert_contains(spillway("disk format --help")->output, "wipefs");
}

static void every_signature_is_named_though_they_contradict_each_other(void **state)
{
    static const char swap_header[] = {1, 0, 0, 0, 100};
    int fd = open(test_directory(), O_TMPFILE | O_RDWR, 0600);

    assert_int_equal(ftruncate(fd, 8 * SPW_MIB), 0);
    assert_ok(disk_check_no_signature(fd, "image"));

    assert_int_equal(pwrite(fd, swap_header, sizeof swap_header, 1024), sizeof swap_header);
    assert_int_equal(pwrite(fd, "SWAPSPACE2", 10, 4086), 10);
    assert_fails(disk_check_no_signature(fd, "image"), -EEXIST,
                 "it holds a signature of swap; if all of that may be lost, run 'wipefs --all "
                 "image' first");

    assert_int_equal(pwrite(fd, "LUKS\xba\xbe\0\1", 8, 0), 8);
    assert_fails(disk_check_no_signature(fd, "image"), -EEXIST,
                 "a signature of crypto_LUKS and a signature of swap");
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_no_block_device_is_refused_and_left_alone),
        cmocka_unit_test(wrong_usage_is_explained),
        cmocka_unit_test(every_signature_is_named_though_they_contradict_each_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
