/* doubles: support/faulty_disk */
#include "support/faulty_disk.h"
#include "support/rig.h"
#include "swap/trial.h"

#define EMULATED "device.kind=emulated disk.path=. disk.chunk_size=64K disk.queue_depth=4 "

static struct swap_rig rig;
static struct trial_result result;

static void open_rig(const char *settings)
{
    spw_options *options = make_options("%s", settings);

    assert_ok(rig_open(
        options, (struct rig_request){.memory_bytes = SPW_MIB, .disk_bytes = 3 * SPW_MIB}, &rig));
    spw_options_destroy(options);
}

static int close_rig(void **state)
{
    rig_close(&rig);
    disk_faults = (struct disk_faults){0};
    return 0;
}

static int try_trial(enum swap_path path, uint64_t block_bytes, uint64_t total_bytes)
{
    return trial_run(&rig, &(struct trial){path, block_bytes, .total_bytes = total_bytes}, &result);
}

static uint64_t link_bytes(enum swap_path path)
{
    struct spw_link_usage usage[SPW_LINKS];

    spw_mover_usage(rig.manager->mover, usage);
    return usage[spw_route_link(path_source(path), path_target(path))].bytes;
}

static void every_path_moves_whole_blocks_of_any_size(void **state)
{
    static const uint64_t sizes_bytes[] = {1, 4095, 4097, 65536, 100000, 196608, SPW_MIB};

    open_rig(EMULATED);
    for (size_t i = 0; i < SPW_COUNT(sizes_bytes); i++)
        for (enum swap_path path = 0; path < SWAP_PATHS; path++) {
            assert_ok(rig_prepare(&rig, path, sizes_bytes[i]));
            uint64_t before_bytes = link_bytes(path);

            assert_ok(try_trial(path, sizes_bytes[i], 7 * sizes_bytes[i] + 1));
            assert_int_equal(result.forth.moved_bytes, 8 * sizes_bytes[i]);
            assert_int_equal(link_bytes(path) - before_bytes, 8 * sizes_bytes[i]);
            assert_int_equal(result.back.moved_bytes, 0);
            assert_in_range(result.forth.p50_ns, 1, result.forth.p99_ns);
        }
}

static void opposite_paths_run_at_once_and_wrap_around(void **state)
{
    disk_faults.max_delay_us = 100;
    open_rig(EMULATED);
    for (enum swap_path path = 0; path < SWAP_PATHS; path++) {
        struct trial trial = {path, 128 * SPW_KIB, 5 * SPW_MIB, .in_flight = 50, .both_ways = true};

        assert_ok(trial_run(&rig, &trial, &result));
        assert_int_equal(spw_max(result.forth.moved_bytes, result.back.moved_bytes), 5 * SPW_MIB);
        assert_true(spw_min(result.forth.moved_bytes, result.back.moved_bytes) >= SPW_MIB);
        assert_int_equal(result.forth.in_flight, path_target(path) == SPW_TIER_DISK ? 24 : 8);
    }
}

static void a_time_limit_ends_a_trial(void **state)
{
    open_rig(EMULATED);
    assert_ok(trial_run(&rig, &(struct trial){DISK_TO_HOST, 65536, .time_ns = 1}, &result));
    assert_int_equal(result.forth.moved_bytes, 4 * 65536);
    assert_fails(try_trial(DISK_TO_HOST, 65536, 0), -EINVAL, "a total or a time");
}

static void what_the_rig_lacks_is_refused(void **state)
{
    open_rig("device.kind=none disk.path=. host.size=512K");
    assert_false(rig_has_path(&rig, DISK_TO_DEVICE));
    assert_fails(try_trial(DISK_TO_DEVICE, 4096, 1), -ENODEV, "no device tier");
    assert_fails(try_trial(HOST_TO_DISK, SPW_MIB, 1), -E2BIG, "256 KiB; raise host.size");
    assert_ok(try_trial(HOST_TO_DISK, 256 * SPW_KIB, SPW_MIB));
}

static void wrong_bytes_are_found_with_and_without_checksums(void **state)
{
    for (int checks = 0; checks < 2; checks++) {
        open_rig(checks ? EMULATED : EMULATED "disk.checksums=false");
        assert_ok(rig_prepare(&rig, DISK_TO_DEVICE, 65536));
        disk_flip_bit(rig.areas[SPW_TIER_DISK][RIG_SOURCE].start.disk_offset + 3 * 65536 + 5);
        assert_fails(try_trial(DISK_TO_DEVICE, 65536, SPW_MIB), -EBADMSG,
                     checks ? "checksum" : "disk_to_device left wrong bytes in block 3");
        rig_close(&rig);
    }
}

static void a_failed_transfer_ends_the_trial(void **state)
{
    open_rig(EMULATED);
    assert_ok(rig_prepare(&rig, HOST_TO_DISK, 65536));
    disk_faults.write_error = EIO;
    assert_fails(try_trial(HOST_TO_DISK, 65536, SPW_TIB), -EIO, "Input/output error");
}

static void percentiles_are_close(void **state)
{
    static struct latencies latencies;

    assert_int_equal(latencies_percentile(&latencies, 50), 0);
    for (uint64_t time_ns = 1; time_ns <= 100; time_ns++)
        latencies_add(&latencies, time_ns);
    assert_int_equal(latencies_percentile(&latencies, 50), 50);
    assert_int_equal(latencies_percentile(&latencies, 99), 99);
    for (uint64_t i = 1; i <= 900; i++)
        latencies_add(&latencies, i * SPW_NS_PER_MS);
    assert_in_range(latencies_percentile(&latencies, 50), 396800000, 403200000);
    assert_in_range(latencies_percentile(&latencies, 99), 882880000, 897120000);
    latencies_add(&latencies, UINT64_MAX);
    assert_true(latencies_percentile(&latencies, 100) > UINT64_MAX / 100 * 99);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_path_moves_whole_blocks_of_any_size, close_rig),
        cmocka_unit_test_teardown(opposite_paths_run_at_once_and_wrap_around, close_rig),
        cmocka_unit_test_teardown(a_time_limit_ends_a_trial, close_rig),
        cmocka_unit_test_teardown(what_the_rig_lacks_is_refused, close_rig),
        cmocka_unit_test_teardown(wrong_bytes_are_found_with_and_without_checksums, close_rig),
        cmocka_unit_test_teardown(a_failed_transfer_ends_the_trial, close_rig),
        cmocka_unit_test(percentiles_are_close),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
