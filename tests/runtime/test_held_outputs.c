/* doubles: support/faulty_disk support/slow_mover support/scarce_heap */
/* Outputs of planned programs, which are held as copies in whichever tier has room. */
#include "learn/stage.h"
#include "runtime/walker.h"
#include "support/faulty_disk.h"
#include "support/scarce_heap.h"
#include "support/slow_mover.h"

enum { MAX_HELD = 80 };

static const char model[] = "tensor y 200000 output\ntensor a 1000 temp\ntensor never 10 output\n"
                            "tensor empty 0 output\nstep f 0 w=y,a,empty\n";

struct held {
    spw_output *output;
    char *bytes;
    uint64_t size_bytes;
};

static int hold(struct walker *walker, const struct walked_tensor *tensor, struct held *held)
{
    int status = spw_output_hold(walker->frame, tensor->handle, PATIENCE_NS, &held->output);

    held->size_bytes = tensor->info.size_bytes;
    if (!status)
        held->bytes = memcpy(malloc(held->size_bytes + 1), tensor->bytes, held->size_bytes);
    return status;
}

/* Gives the tier that it was in. */
static enum spw_tier check_and_release(struct held *held)
{
    struct spw_output_info info = {.struct_size = sizeof info};
    char *found = malloc(held->size_bytes + 1);

    assert_ok(spw_output_describe(held->output, &info));
    assert_int_equal(info.size_bytes, held->size_bytes);
    assert_int_equal(!info.data, info.tier == SPW_TIER_DISK || !info.size_bytes);
    for (uint64_t at = 0; at < held->size_bytes; at += SPW_IO_UNIT_BYTES)
        assert_ok(spw_output_read(held->output, at, found + at,
                                  spw_min(SPW_IO_UNIT_BYTES, held->size_bytes - at), PATIENCE_NS));
    assert_true(memcmp(found, held->bytes, held->size_bytes) == 0);
    spw_output_release(held->output, NULL);
    free(found);
    free(held->bytes);
    return info.tier;
}

static int try_holding(struct walker *walker, size_t index)
{
    struct held held;
    int status = hold(walker, &walker->tensors[index], &held);

    if (!status)
        check_and_release(&held);
    return status;
}

static struct walker open_model(spw_manager *manager)
{
    spw_program *program = make_program(model);

    assert_ok(spw_program_plan(program, manager, NULL));
    return walker_open(program, false);
}

static void outputs_fill_the_host_then_the_disk_then_the_device(void **state)
{
    static const enum spw_tier expected[] = {SPW_TIER_HOST, SPW_TIER_DISK, SPW_TIER_DISK,
                                             SPW_TIER_DEVICE};
    spw_manager *manager = open_manager("device.kind=emulated device.size=500K host.size=384K "
                                        "disk.path=. disk.size=448K disk.queue_depth=1");
    struct walker walker = open_model(manager);
    struct held held[SPW_COUNT(expected)];

    for (size_t i = 0; i < SPW_COUNT(held); i++) {
        walker_iterate(&walker);
        assert_ok(hold(&walker, &walker.tensors[0], &held[i]));
    }
    assert_fails(try_holding(&walker, 0), -EAGAIN, "no tier has room to hold the");
    assert_int_equal(check_and_release(&held[1]), SPW_TIER_DISK);
    assert_ok(hold(&walker, &walker.tensors[0], &held[1]));
    walker_iterate(&walker);

    walker_close(&walker);
    spw_manager_close(manager);
    for (size_t i = 0; i < SPW_COUNT(held); i++)
        assert_int_equal(check_and_release(&held[i]), expected[i]);
}

static void only_an_output_that_an_ended_iteration_wrote_can_be_held(void **state)
{
    spw_manager *manager = open_manager("device.kind=none host.size=1M");
    struct walker walker = open_model(manager);

    assert_fails(try_holding(&walker, 0), -ENODATA, "no step has written");
    walker_iterate(&walker);
    assert_fails(try_holding(&walker, 1), -EINVAL, "of kind temp");
    assert_fails(try_holding(&walker, 2), -ENODATA, "the output 'never'");
    assert_ok(try_holding(&walker, 3));
    walker_begin(&walker);
    assert_fails(try_holding(&walker, 0), -EINVAL, "not allowed");
    assert_ok(spw_frame_abandon(walker.frame, PATIENCE_NS));
    assert_fails(try_holding(&walker, 0), -ENODATA, "no step has written");
    walker_close(&walker);
    spw_manager_close(manager);
}

static int hold_and_release(void *walker)
{
    return try_holding(walker, 0);
}

static void a_failing_disk_or_heap_is_an_error_and_takes_no_room(void **state)
{
    static char bytes[200000];
    struct held held;

    disk_faults = (struct disk_faults){0};
    spw_manager *manager =
        open_manager("device.kind=emulated device.size=256K host.size=128K disk.path=.");
    struct walker walker = open_model(manager);
    uint64_t disk_bytes = manager_number(manager, "disk.reserved_bytes");

    walker_iterate(&walker);
    assert_true(fail_each_allocation(hold_and_release, &walker) >= 4);
    disk_faults.write_error = EIO;
    assert_fails(try_holding(&walker, 0), -EIO, "'y'");
    assert_int_equal(manager_number(manager, "disk.reserved_bytes"), disk_bytes);
    disk_faults.write_error = 0;

    assert_ok(hold(&walker, &walker.tensors[0], &held));
    disk_flip_bit(disk_bytes + 70000);
    assert_fails(spw_output_read(held.output, 0, bytes, sizeof bytes, PATIENCE_NS), -EBADMSG,
                 "'y'");
    disk_flip_bit(disk_bytes + 70000);
    check_and_release(&held);
    walker_close(&walker);
    spw_manager_close(manager);
}

/* Half of them also run with checks and zeros, which must raise no alarm and change no byte. */
static void hold_in_random_programs(const char *kind, uint64_t first_seed, uint64_t count)
{
    size_t counts[SPW_TIER_DISK + 1] = {0};

    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        struct held held[MAX_HELD];
        size_t held_count = 0;
        bool is_wary = seed & 2;

        disk_faults = (struct disk_faults){.seed = seed, .max_delay_us = 50};
        slow_mover_start(seed, 100);
        struct walker walker =
            walker_open_random(seed, kind, is_wary ? "program.check=true program.zero=true" : "");
        walker.expects_zeros = is_wary;
        for (int iteration = 0; iteration < 3; iteration++) {
            walker_iterate(&walker);
            for (size_t i = 0; i < walker.tensor_count; i++)
                if (walker.tensors[i].info.kind == SPW_TENSOR_OUTPUT && walker.tensors[i].is_used)
                    assert_ok(hold(&walker, &walker.tensors[i], &held[held_count++]));
        }
        walker_close(&walker);
        while (held_count)
            counts[check_and_release(&held[--held_count])]++;
        slow_mover_stop();
    }
    assert_true(counts[SPW_TIER_HOST] > 0);
    assert_true(counts[SPW_TIER_DISK] > 0 || !strcmp(kind, "none"));
}

static void seeded_programs_on_the_emulated_device(void **state)
{
    hold_in_random_programs("emulated", 100, 12);
}

static void seeded_programs_without_a_device(void **state)
{
    hold_in_random_programs("none", 200, 12);
}

static void seeded_programs_with_kernels_that_run_late(void **state)
{
    plug_in_gpu(0, 100);
    hold_in_random_programs("cuda", 300, 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(outputs_fill_the_host_then_the_disk_then_the_device),
        cmocka_unit_test(only_an_output_that_an_ended_iteration_wrote_can_be_held),
        cmocka_unit_test(a_failing_disk_or_heap_is_an_error_and_takes_no_room),
        cmocka_unit_test(seeded_programs_on_the_emulated_device),
        cmocka_unit_test(seeded_programs_without_a_device),
        cmocka_unit_test(seeded_programs_with_kernels_that_run_late),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
