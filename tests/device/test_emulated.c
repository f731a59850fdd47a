/* What is particular to the kinds without a GPU. */
#include <sys/mman.h>
#include <unistd.h>

#include "device/device_rig.h"
#include "support/mappings.h"

static void memory_is_resident_and_not_inherited(void **state)
{
    static unsigned char resident[DEVICE_RIG_BYTES / SPW_SECTOR_BYTES];
    struct device_rig rig = {0};

    assert_ok(device_rig_open(&rig, SPW_DEVICE_EMULATED, 0));
    assert_ok(mincore(rig.memory, DEVICE_RIG_BYTES, resident));
    for (size_t page = 0; page < DEVICE_RIG_BYTES / getpagesize(); page++)
        assert_true(resident[page] & 1);
    assert_true(is_kept_from_children(rig.memory));
    device_rig_close(&rig);
}

static void none_has_no_memory_but_copies_between_host_addresses(void **state)
{
    static char from[SPW_MIB], to[SPW_MIB];
    struct spw_device *device;
    struct watched_copy copy;
    void *memory;

    assert_ok(spw_device_open(SPW_DEVICE_NONE, 0, &device));
    assert_fails(spw_device_allocate(device, 1, &memory), -ENOMEM, "no memory");
    assert_ok(spw_device_allocate(device, 0, &memory));
    assert_null(memory);
    for (enum spw_direction direction = 0; direction < SPW_DIRECTIONS; direction++) {
        device_pattern_fill(from, sizeof from, direction);
        watched_copy_submit(&copy, device, direction, to, from, sizeof to);
        assert_ok(watched_copy_finish(&copy));
        assert_int_equal(copy.ticket, 1);
        assert_memory_equal(to, from, sizeof to);
    }
    spw_device_close(device);
}

static void there_are_no_streams_and_marks_are_reached_at_once(void **state)
{
    for (enum spw_device_kind kind = SPW_DEVICE_EMULATED; kind <= SPW_DEVICE_NONE; kind++) {
        struct spw_device *device;
        struct spw_follower *follower;
        struct mark_log log = {0};

        assert_ok(spw_device_open(kind, 0, &device));
        assert_fails(spw_follower_open(device, &log, mark_log_add, &log, &follower), -EINVAL,
                     "must be NULL");
        assert_ok(spw_follower_open(device, NULL, mark_log_add, &log, &follower));
        assert_ok(spw_follower_mark(follower, 0));
        assert_int_equal(log.count, 1);
        assert_ok(spw_device_refuse_capture(device, NULL));
        spw_follower_close(follower);
        spw_device_close(device);
    }
}

#if !SPW_WITH_CUDA
static void cuda_says_that_it_was_left_out(void **state)
{
    struct spw_device *device;

    assert_fails(spw_device_open(SPW_DEVICE_CUDA, 0, &device), -ENODEV, "without the CUDA toolkit");
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(memory_is_resident_and_not_inherited),
        cmocka_unit_test(none_has_no_memory_but_copies_between_host_addresses),
        cmocka_unit_test(there_are_no_streams_and_marks_are_reached_at_once),
#if !SPW_WITH_CUDA
        cmocka_unit_test(cuda_says_that_it_was_left_out),
#endif
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
