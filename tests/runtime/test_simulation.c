/* Simulating a program on a machine that options describe. */
#include "support/random_program.h"
#include "support/rig.h"

#define TWO_WEIGHTS \
    "tensor a 1048576 const\ntensor b 1048576 const\nstep one 1 r=a\nstep two 1 r=b\n"
#define BYTE_A_NS "device.bandwidth=1e9 disk.read_bandwidth=1e9 disk.write_bandwidth=1e9"

static int try_simulate(spw_program *program, const char *settings,
                        const struct spw_simulation *simulation, spw_stats **stats)
{
    spw_options *options = make_options("program.plan_time=0 %s", settings);
    int status = spw_program_simulate(program, options, simulation, stats);

    spw_options_destroy(options);
    return status;
}

static uint64_t simulated(spw_program *program, const char *settings, const char *name)
{
    spw_stats *stats;
    uint64_t number;

    assert_ok(try_simulate(program, settings, NULL, &stats));
    assert_ok(spw_stats_number(stats, name, &number));
    spw_stats_destroy(stats);
    return number;
}

static void the_machine_need_not_exist(void **state)
{
    spw_program *program = make_program("tensor a 1099511627776 const\nstep s 7 r=a\n");
    const char *settings = "device.kind=cuda device.size=2T host.size=8T disk.path=/no/such";

    assert_int_equal(simulated(program, settings, "device.peak_bytes"), SPW_TIB);
    assert_int_equal(simulated(program, settings, "host.peak_bytes"), 64 * SPW_MIB);
    assert_int_equal(simulated(program, settings, "iteration.predicted_ns"), 7000);
    spw_program_destroy(program);
}

static void a_size_left_on_auto_has_no_limit(void **state)
{
    spw_program *program = make_program(TWO_WEIGHTS);

    assert_int_equal(simulated(program, "", "to_device.iteration_bytes"), 0);
    assert_int_equal(simulated(program, "device.size=1M", "disk.peak_bytes"), 0);
    assert_int_equal(simulated(program, "device.size=1M host.size=128K", "disk.peak_bytes"),
                     2 * SPW_MIB);
    assert_int_equal(simulated(program, "device.kind=none", "device.size_bytes"), 0);
    assert_int_equal(simulated(program, "host.size=0", "disk.size_bytes"), 0);
    spw_program_destroy(program);
}

static void given_bandwidths_come_without_latency(void **state)
{
    spw_program *program = make_program(TWO_WEIGHTS);
    const uint64_t plain_ns = 2 * (SPW_MIB + 1000);

    assert_int_equal(simulated(program, "device.size=1M " BYTE_A_NS, "iteration.predicted_ns"),
                     plain_ns);
    assert_int_equal(simulated(program, "device.size=1M " BYTE_A_NS, "iteration.bound_ns"),
                     plain_ns);
    assert_int_equal(simulated(program, "device.size=1M device.latency=5us " BYTE_A_NS,
                               "iteration.predicted_ns"),
                     plain_ns + 10000);
    spw_program_destroy(program);
}

static void it_takes_and_refuses_what_a_manager_does(void **state)
{
    static const char *const machines[] = {
        "device.size=600K host.size=512K disk.size=8M device.headroom=100K",
        "device.size=2M host.size=300K disk.size=0 program.max_frames=2",
        "device.size=0 host.size=1M disk.size=256K program.host_size=800K"};
    int refusals = 0;

    for (uint64_t number = 0; number < 30; number++) {
        const char *settings = machines[number % SPW_COUNT(machines)];
        spw_manager *manager =
            open_manager("device.kind=emulated disk.path=. program.plan_time=0 %s", settings);
        spw_program *program = random_program(number, 200000);
        spw_stats *stats = NULL;
        int status = try_simulate(program, settings, NULL, &stats);
        char *message = strdup(spw_last_error());

        assert_int_equal(spw_program_plan(program, manager, NULL), status);
        if (status)
            assert_string_equal(spw_last_error(), message);
        refusals += status == -E2BIG;
        free(message);
        spw_stats_destroy(stats);
        spw_program_destroy(program);
        spw_manager_close(manager);
    }
    assert_in_range(refusals, 3, 27);
}

/* Copies count by their bytes. */
static void count_event(void *context, const struct spw_event *event)
{
    ((uint64_t *)context)[event->kind] += event->kind == SPW_EVENT_COPY ? event->size_bytes : 1;
}

static void the_observer_hears_of_as_many_iterations_as_were_asked_for(void **state)
{
    spw_program *program = make_program(TWO_WEIGHTS);

    for (uint64_t asked = 0; asked < 7; asked++) {
        uint64_t counts[SPW_EVENT_BIND + 1] = {0}, iterations = asked ? asked : 4, time_ns;
        struct spw_simulation simulation = {sizeof simulation, asked, count_event, counts};
        spw_stats *stats;

        assert_ok(try_simulate(program, "device.size=1M " BYTE_A_NS, &simulation, &stats));
        assert_int_equal(counts[SPW_EVENT_STEP], 2 * iterations);
        assert_int_equal(counts[SPW_EVENT_BIND], 2 * iterations);
        assert_in_range(counts[SPW_EVENT_COPY] / SPW_MIB, 2 * iterations - 1, 2 * iterations);
        assert_ok(spw_stats_number(stats, "iteration.predicted_ns", &time_ns));
        assert_int_equal(time_ns, 2 * (SPW_MIB + 1000));
        spw_stats_destroy(stats);
    }
    spw_program_destroy(program);
}

static void wrong_calls_and_endless_simulations_are_refused_untold(void **state)
{
    spw_program *empty, *program = make_program("tensor a 17179869184 const\n"
                                                "tensor b 17179869184 const\n"
                                                "step one 1 r=a\nstep two 1 r=b\n");
    uint64_t counts[SPW_EVENT_BIND + 1] = {0};
    struct spw_simulation simulation = {sizeof simulation, UINT64_MAX, count_event, counts};
    spw_stats *stats;

    assert_ok(spw_program_create(&empty));
    assert_fails(spw_program_simulate(NULL, NULL, NULL, &stats), -EINVAL, "NULL");
    assert_fails(spw_program_simulate(empty, NULL, NULL, &stats), -EINVAL, "no steps");
    assert_fails(try_simulate(program, "device.kind=none device.size=1G", NULL, &stats), -EINVAL,
                 "drop one");
    assert_fails(try_simulate(program, "host.size=4K", NULL, &stats), -EINVAL, "at least 128 KiB");
    assert_fails(try_simulate(program, "", &simulation, &stats), -EOVERFLOW, "limit of 1000000");
    simulation.iterations = 1000;
    assert_fails(try_simulate(program, "device.size=16G host.size=1M", &simulation, &stats),
                 -EOVERFLOW, "ask for no more than");
    simulation.struct_size = 8;
    assert_int_equal(try_simulate(program, "", &simulation, &stats), -EINVAL);
    assert_int_equal(counts[SPW_EVENT_PLACE], 0);
    spw_program_destroy(empty);
    spw_program_destroy(program);
}

static void a_slow_link_is_timed_rightly_or_refused(void **state)
{
    spw_program *program = make_program(TWO_WEIGHTS);
    struct spw_simulation long_one = {sizeof long_one, .iterations = 1000000};
    spw_stats *stats;

    assert_int_equal(
        simulated(program, "device.size=1M device.bandwidth=16", "iteration.predicted_ns"),
        2 * (SPW_MIB / 16 * SPW_NS_PER_S + 1000));
    assert_fails(try_simulate(program, "device.size=1M device.bandwidth=1", NULL, &stats), -ERANGE,
                 "over 11 days");
    assert_fails(try_simulate(program, "device.size=1M device.bandwidth=16", &long_one, &stats),
                 -ERANGE, "centuries");
    spw_program_destroy(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_machine_need_not_exist),
        cmocka_unit_test(a_size_left_on_auto_has_no_limit),
        cmocka_unit_test(given_bandwidths_come_without_latency),
        cmocka_unit_test(it_takes_and_refuses_what_a_manager_does),
        cmocka_unit_test(the_observer_hears_of_as_many_iterations_as_were_asked_for),
        cmocka_unit_test(wrong_calls_and_endless_simulations_are_refused_untold),
        cmocka_unit_test(a_slow_link_is_timed_rightly_or_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
