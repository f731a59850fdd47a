/* How good the default policy's plans are. Every time here is simulated. */
#include <stdio.h>

#include "plan/bound.h"
#include "plan/model_machine.h"
#include "support/text_file.h"

#define MB UINT64_C(1000000)

static void what_fits_is_never_copied(void **state)
{
    struct outcome outcome =
        outcome_of(layers(5, "state", 1), machine_of(5 * LAYER_BYTES, ROOMY, ROOMY));

    for (int link = 0; link < SPW_LINKS; link++)
        assert_int_equal(outcome.bytes[link], 0);
    assert_int_equal(outcome.iteration_ns, 5 * SPW_NS_PER_MS);
}

static void prefetches_and_write_backs_hide_behind_compute(void **state)
{
    struct outcome outcome = outcome_of(layers(24, "state", 110), machine_of(650 * MB, 1, ROOMY));

    assert_true(outcome.bytes[SPW_LINK_DISK_WRITE] >= 17 * LAYER_BYTES);
    assert_in_range(outcome.iteration_ns, outcome.ideal_ns, outcome.ideal_ns * 101 / 100);
}

static void a_half_duplex_disk_takes_the_sum_of_its_reads_and_writes(void **state)
{
    struct spw_machine machine = machine_of(0, 650 * MB, ROOMY);

    machine.is_half_duplex = true;
    struct outcome outcome = outcome_of(layers(24, "state", 10), machine);
    uint64_t busy_ns = outcome.bytes[SPW_LINK_DISK_READ] + outcome.bytes[SPW_LINK_DISK_WRITE];
    assert_in_range(busy_ns, 35 * LAYER_BYTES, 40 * LAYER_BYTES);
    assert_in_range(outcome.iteration_ns, busy_ns * 99 / 100, busy_ns + outcome.ideal_ns);
}

static void weights_stay_where_there_is_room_and_are_never_written(void **state)
{
    struct spw_machine machine = machine_of(1010 * MB, 1010 * MB, ROOMY);

    machine.bytes_per_s[SPW_LINK_TO_DEVICE] *= 5;
    struct outcome outcome = outcome_of(layers(40, "const", 10), machine);
    assert_int_equal(outcome.bytes[SPW_LINK_FROM_DEVICE] + outcome.bytes[SPW_LINK_DISK_WRITE], 0);
    assert_in_range(outcome.iteration_ns, 1980 * MB, 2200 * MB);
    assert_true(outcome.split_count >= 25);
}

static void a_window_of_one_tensor_takes_copy_plus_compute(void **state)
{
    struct outcome outcome = outcome_of(layers(4, "const", 30), machine_of(0, LAYER_BYTES, ROOMY));

    assert_int_equal(outcome.iteration_ns, 4 * (LAYER_BYTES + 30 * SPW_NS_PER_MS));
}

static void room_for_half_a_tensor_keeps_half_a_tensor(void **state)
{
    struct spw_machine machine = machine_of(0, 450 * MB, ROOMY);
    struct outcome outcome = outcome_of(layers(10, "const", 0), machine);

    assert_in_range(outcome.bytes[SPW_LINK_DISK_READ], 650 * MB, 656 * MB);
}

static void a_load_follows_a_store_through_the_same_range(void **state)
{
    struct outcome outcome = outcome_of(layers(2, "state", 0), machine_of(LAYER_BYTES, ROOMY, 0));

    assert_in_range(outcome.iteration_ns, 2 * LAYER_BYTES, 2 * (LAYER_BYTES + 5 * MB));
}

static void only_what_is_overwritten_has_to_leave(void **state)
{
    spw_program *program = make_program("tensor big 100000000 temp\ntensor small 20000000 temp\n"
                                        "step make 1000 w=big\nstep other 1000 w=small\n"
                                        "step use 1000 r=big\n");
    struct outcome outcome = outcome_of(program, machine_of(110 * MB, ROOMY, 0));

    assert_in_range(outcome.bytes[SPW_LINK_FROM_DEVICE], 10 * MB, 25 * MB);
}

static void weights_stay_across_the_boundary_and_leave_in_the_middle(void **state)
{
    spw_program *program = make_program("tensor w 100000000 const\ntensor t 100000000 temp\n"
                                        "step forward 1000 r=w\nstep peak 1000 w=t\n"
                                        "step backward 1000 r=w\n");
    struct outcome outcome = outcome_of(program, machine_of(100 * MB, ROOMY, 0));

    assert_int_equal(outcome.primed_bytes, 100 * MB);
    assert_int_equal(outcome.bytes[SPW_LINK_TO_DEVICE], 100 * MB);
}

/* The forward pass makes a layer in 30 ms, which the disk would take 100 ms to write. */
static spw_program *forward_and_backward(int count)
{
    char lines[8192];
    int length = 0;

    for (int i = 0; i < count; i++)
        length += sprintf(lines + length, "tensor a%d 100000000 temp\n", i);
    for (int i = 0; i < count; i++)
        length += sprintf(lines + length, "step forward 30000 w=a%d\n", i);
    for (int i = count; i--;)
        length += sprintf(lines + length, "step backward 60000 r=a%d\n", i);
    return make_program(lines);
}

static struct spw_machine with_fast_device_links(uint64_t device_bytes, uint64_t host_bytes)
{
    struct spw_machine machine = machine_of(device_bytes, host_bytes, ROOMY);

    machine.bytes_per_s[SPW_LINK_TO_DEVICE] *= 5;
    machine.bytes_per_s[SPW_LINK_FROM_DEVICE] *= 5;
    return machine;
}

static void the_host_passes_on_to_the_disk_only_what_it_must(void **state)
{
    struct outcome outcome =
        outcome_of(forward_and_backward(30), with_fast_device_links(500 * MB, 2000 * MB));

    assert_int_equal(outcome.iteration_ns, outcome.ideal_ns);
    assert_in_range(outcome.bytes[SPW_LINK_DISK_WRITE], 500 * MB, 560 * MB);

    outcome = outcome_of(forward_and_backward(30), with_fast_device_links(500 * MB, 2600 * MB));
    assert_int_equal(outcome.iteration_ns, outcome.ideal_ns);
    assert_int_equal(outcome.bytes[SPW_LINK_DISK_WRITE], 0);
}

static void state_that_is_only_written_leaves_the_room_to_weights(void **state)
{
    char lines[8192];
    int length = 0;

    for (int i = 0; i < 30; i++)
        length += sprintf(lines + length, "tensor w%d 50000000 const\ntensor kv%d 10000000 state\n",
                          i, i);
    for (int i = 0; i < 30; i++)
        length += sprintf(lines + length, "step layer 1000 r=w%d w=kv%d\n", i, i);
    struct outcome outcome =
        outcome_of(make_program(lines), with_fast_device_links(500 * MB, 500 * MB));
    assert_in_range(outcome.iteration_ns, 500 * MB, 650 * MB);
}

static void improving_never_loses_and_can_be_cancelled(void **state)
{
    static const uint32_t cancelled = 1;
    struct spw_machine machine = with_fast_device_links(400 * MB, 900 * MB);
    uint64_t best_ns = outcome_of(layers(40, "const", 40), machine).iteration_ns;

    machine.cancel = &cancelled;
    uint64_t cancelled_ns = outcome_of(layers(40, "const", 40), machine).iteration_ns;
    machine.cancel = NULL;
    machine.plan_time_ns = 0;
    assert_int_equal(outcome_of(layers(40, "const", 40), machine).iteration_ns, cancelled_ns);
    assert_true(best_ns < cancelled_ns);
}

static void measured_times_count_in_place_of_the_declared_ones(void **state)
{
    const uint64_t step_ns[] = {7 * MB, 9 * MB};
    struct spw_machine machine = machine_of(ROOMY, 0, 0);

    machine.step_ns = step_ns;
    assert_int_equal(outcome_of(layers(2, "const", 1), machine).iteration_ns, 16 * MB);
}

static void a_real_training_trace_comes_near_its_bound(void **state)
{
    struct spw_machine machine = machine_of(40 * SPW_GIB, 128 * SPW_GIB, ROOMY);
    struct spw_bound bound;
    char path[PATH_MAX];
    spw_program *program;

    shared_data_path(SANITIZED ? "traces/g10_vit_b1280.trace" : "traces/g10_bert_b1024.trace",
                     path);
    assert_ok(spw_program_read_trace(path, &program));
    machine.bytes_per_s[SPW_LINK_TO_DEVICE] = machine.bytes_per_s[SPW_LINK_FROM_DEVICE] =
        15754 * MB;
    machine.bytes_per_s[SPW_LINK_DISK_READ] = machine.bytes_per_s[SPW_LINK_DISK_WRITE] = 3200 * MB;
    assert_ok(spw_find_bound(&program->graph, &machine, &bound));
    assert_in_range(outcome_of(program, machine).iteration_ns, bound.iteration_ns,
                    bound.iteration_ns * 103 / 100);
}

/* Some tensors are far smaller than the window that keeps a drive's queue full. */
static void a_small_device_streams_as_well_whatever_the_host(void **state)
{
    static const int quarter_mebibytes[] = {3, 1, 8, 4};
    char lines[16384];
    int length = 0;

    for (int i = 0; i < 128; i++)
        length +=
            sprintf(lines + length, "tensor w%d %d const\n", i, quarter_mebibytes[i % 4] << 18);
    for (int i = 0; i < 128; i++)
        length += sprintf(lines + length, "step s %d r=w%d\n", quarter_mebibytes[i % 4] * 80, i);
    for (uint64_t host_bytes = 5 * MB; host_bytes <= 11 * MB; host_bytes += 2 * MB) {
        struct spw_machine machine = machine_of(92 * MB, host_bytes, ROOMY);

        machine.bytes_per_s[SPW_LINK_TO_DEVICE] *= 5;
        struct outcome outcome = outcome_of(make_program(lines), machine);
        assert_in_range(outcome.iteration_ns, outcome.ideal_ns, outcome.ideal_ns * 115 / 100);
    }
}

/* One layer stays, and one is the window. With the lesser disk, the first plan is a tight one. */
static void the_host_reads_ahead_for_a_narrow_window(void **state)
{
    static const uint64_t disk_bytes[] = {256 * SPW_MIB, ROOMY};
    char lines[1024];
    int length = 0;

    for (int i = 0; i < 8; i++)
        length += sprintf(lines + length, "tensor w%d 8388608 const\n", i);
    for (int i = 0; i < 8; i++)
        length += sprintf(lines + length, "step s 2000 r=w%d\n", i);
    for (size_t i = 0; i < SPW_COUNT(disk_bytes); i++) {
        struct spw_machine machine = machine_of(17 * SPW_MIB, 4 * SPW_MIB, disk_bytes[i]);

        machine.staging_bytes = SPW_MIB;
        machine.bytes_per_s[SPW_LINK_TO_DEVICE] *= 10;
        assert_in_range(outcome_of(make_program(lines), machine).iteration_ns, 0,
                        60 * SPW_NS_PER_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_fits_is_never_copied),
        cmocka_unit_test(prefetches_and_write_backs_hide_behind_compute),
        cmocka_unit_test(a_half_duplex_disk_takes_the_sum_of_its_reads_and_writes),
        cmocka_unit_test(weights_stay_where_there_is_room_and_are_never_written),
        cmocka_unit_test(a_window_of_one_tensor_takes_copy_plus_compute),
        cmocka_unit_test(room_for_half_a_tensor_keeps_half_a_tensor),
        cmocka_unit_test(a_load_follows_a_store_through_the_same_range),
        cmocka_unit_test(only_what_is_overwritten_has_to_leave),
        cmocka_unit_test(weights_stay_across_the_boundary_and_leave_in_the_middle),
        cmocka_unit_test(the_host_passes_on_to_the_disk_only_what_it_must),
        cmocka_unit_test(state_that_is_only_written_leaves_the_room_to_weights),
        cmocka_unit_test(improving_never_loses_and_can_be_cancelled),
        cmocka_unit_test(measured_times_count_in_place_of_the_declared_ones),
        cmocka_unit_test(a_real_training_trace_comes_near_its_bound),
        cmocka_unit_test(a_small_device_streams_as_well_whatever_the_host),
        cmocka_unit_test(the_host_reads_ahead_for_a_narrow_window),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
