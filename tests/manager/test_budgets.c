/* Which tiers open, and what programs may take of them. */
#include <inttypes.h>
#include <stdio.h>

#include "runtime/replaying.h"

/* The middle step needs 3 MiB, and the whole 7. */
static const char model[] =
    "tensor w 2097152 const\ntensor t 1048576 temp\ntensor v 2097152 const\n"
    "tensor u 2097152 const\n"
    "step first 0 r=v\nstep middle 0 r=w w=t\nstep last 0 r=u\n";

static int plan_on(const char *settings, const char *key, uint64_t size_bytes)
{
    spw_manager *manager = open_manager("%s %s=%" PRIu64, settings, key, size_bytes);
    spw_program *program = make_program(model);
    int status = spw_program_plan(program, manager, NULL);

    spw_program_destroy(program);
    spw_manager_close(manager);
    return status;
}

static void assert_smallest(const char *settings, const char *key, uint64_t smallest_bytes)
{
    char remedy[128];

    snprintf(remedy, sizeof remedy, "the smallest %s that would do is %" PRIu64 " bytes", key,
             smallest_bytes);
    assert_fails(plan_on(settings, key, 4096), -E2BIG, remedy);
    assert_contains(spw_last_error(), "step 1 'middle' uses 3 MiB at once ('w' 2 MiB, 't' 1 MiB)");
    assert_fails(plan_on(settings, key, smallest_bytes - 1), -E2BIG, remedy);
    assert_ok(plan_on(settings, key, smallest_bytes));
}

static void a_refusal_names_the_step_and_the_smallest_size(void **state)
{
    const char *all = "device.kind=emulated device.size=3M host.size=128K disk.path=.";

    assert_smallest(all, "device.size", 3 * SPW_MIB);
    assert_smallest(all, "disk.size", 6 * SPW_MIB);
    assert_smallest(all, "program.device_size", 3 * SPW_MIB);
    assert_smallest("device.kind=emulated device.size=3M", "host.size", 6 * SPW_MIB);
    assert_smallest("device.kind=emulated host.size=0", "device.size", 7 * SPW_MIB);
    assert_smallest("device.kind=none disk.path=.", "host.size", 3 * SPW_MIB);
    assert_smallest("device.kind=none", "host.size", 7 * SPW_MIB);
    assert_smallest("device.kind=none disk.path=. host.headroom=1M", "host.size", 4 * SPW_MIB);
    assert_smallest("device.kind=none disk.path=. program.max_frames=2", "host.size", 6 * SPW_MIB);
    assert_fails(plan_on("device.kind=emulated device.size=1M host.size=8M", "program.device_size",
                         2 * SPW_MIB),
                 -E2BIG, "3145728 bytes (3 MiB), with a device.size of 3145728");
}

static void what_would_fit_later_is_told_from_what_never_would(void **state)
{
    spw_manager *manager = open_manager("device.kind=none host.size=10M");
    spw_program *first = make_program(model), *second = make_program(model);
    spw_program *huge = make_program("tensor a 20971520 temp\nstep s 0 w=a\n");

    assert_ok(spw_program_plan(first, manager, NULL));
    assert_fails(spw_program_plan(second, manager, NULL), -EAGAIN,
                 "other programs, pools and leases leave 3 MiB");
    assert_fails(spw_program_plan(huge, manager, NULL), -E2BIG, "host.size is 10 MiB");
    spw_program_destroy(first);
    assert_int_equal(manager_number(manager, "host.reserved_bytes"), 0);
    assert_ok(spw_program_plan(second, manager, NULL));
    assert_int_equal(manager_number(manager, "host.peak_bytes"), 7 * SPW_MIB);
    spw_program_destroy(second);
    spw_program_destroy(huge);
    spw_manager_close(manager);
}

static void a_tensor_far_larger_than_the_host_streams_through(void **state)
{
    spw_manager *manager = open_manager("device.kind=emulated device.size=40M host.size=512K "
                                        "disk.path=. disk.size=128M");
    struct replay replay =
        start_replay(make_program("tensor a 40000001 temp\ntensor b 40000003 state\n"
                                  "step make 0 w=a\nstep update 0 r=b w=b\nstep use 0 r=a\n"),
                     manager);
    uint64_t loaded_bytes = manager_number(manager, "disk_write.bytes");

    replay_cleanly(&replay, 2);
    assert_int_equal(program_number(replay.program, "disk_write.iteration_bytes"), 80000004);
    assert_int_equal(manager_number(manager, "disk_write.bytes") - loaded_bytes, 2 * 80000004);
    assert_true(manager_number(manager, "host.peak_bytes") <= 512 * SPW_KIB);
    end_replay(&replay);
    spw_manager_close(manager);
}

static void a_size_of_zero_leaves_a_tier_out(void **state)
{
    spw_manager *manager =
        open_manager("device.kind=emulated device.size=0 host.size=1M disk.path=. disk.size=0");

    assert_string_equal(manager_text(manager, "device.kind"), "none");
    assert_string_equal(manager_text(manager, "disk.engine"), "none");
    spw_manager_close(manager);

    manager = open_manager("device.kind=emulated host.size=0");
    struct replay replay = start_replay(make_program(model), manager);
    replay_cleanly(&replay, 2);
    assert_string_equal(manager_text(manager, "host.pages"), "none");
    end_replay(&replay);
    spw_manager_close(manager);
}

static void without_memory_a_manager_opens_but_serves_no_program_or_pool(void **state)
{
    spw_manager *manager = open_manager("device.kind=none host.size=0 disk.path=.");
    spw_program *declared = make_program(model), *empty;
    spw_pool *pool;

    assert_ok(spw_program_create(&empty));
    assert_fails(spw_program_plan(declared, manager, NULL), -EINVAL, "device.size or host.size");
    assert_fails(spw_program_record(empty, manager, NULL), -EINVAL, "device.size or host.size");
    assert_fails(spw_pool_open(manager, SPW_TIER_HOST, NULL, &pool), -EINVAL, "set host.size");
    assert_int_not_equal(manager_number(manager, "disk.size_bytes"), 0);
    spw_program_destroy(declared);
    spw_program_destroy(empty);
    spw_manager_close(manager);
}

static void impossible_tiers_are_refused_with_the_reason(void **state)
{
    spw_manager *manager;

    assert_fails(try_open_manager("device.kind=none device.size=1G", &manager), -EINVAL,
                 "device.kind is none");
    assert_fails(try_open_manager("device.kind=none host.size=100", &manager), -EINVAL,
                 "steps compute from it");
    assert_fails(try_open_manager("device.kind=emulated host.size=64K disk.path=.", &manager),
                 -EINVAL, "at least 128 KiB");
    assert_fails(try_open_manager("device.kind=none host.size=100T", &manager), -ENOMEM, "100 TiB");
    assert_fails(try_open_manager("host.size=1M disk.path=. disk.size=1000T", &manager), -ENOSPC,
                 "1000 TiB");
}

static void an_emulated_device_beyond_memory_is_refused_untouched(void **state)
{
    spw_manager *manager = open_manager("device.kind=emulated device.size=200T host.size=0");
    spw_program *program = make_program("tensor a 109951162777600 temp\nstep s 0 w=a\n");

    assert_fails(spw_program_plan(program, manager, NULL), -ENOMEM, "100 TiB");
    spw_program_destroy(program);
    spw_manager_close(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_refusal_names_the_step_and_the_smallest_size),
        cmocka_unit_test(what_would_fit_later_is_told_from_what_never_would),
        cmocka_unit_test(a_tensor_far_larger_than_the_host_streams_through),
        cmocka_unit_test(a_size_of_zero_leaves_a_tier_out),
        cmocka_unit_test(without_memory_a_manager_opens_but_serves_no_program_or_pool),
        cmocka_unit_test(impossible_tiers_are_refused_with_the_reason),
        cmocka_unit_test(an_emulated_device_beyond_memory_is_refused_untouched),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
