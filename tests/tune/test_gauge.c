/* The search's measurements, on real managers. */
/* doubles: support/faulty_disk */
#include <sys/stat.h>

#include "command/workplace.h"
#include "support/faulty_disk.h"
#include "tune/gauge.h"

static struct findings findings;
static struct gauge gauge;

static int set_up(void **state)
{
    static const char *const options[][2] = {
        {"device.kind", "none"}, {"disk.path", "a,b"}, {"disk.engine", "threads"}};

    findings = (struct findings){.space.defaults = {256 * SPW_KIB, 2}};
    gauge = (struct gauge){.findings = &findings, .area_bytes = 4 * SPW_MIB, .trial_ns = 3};
    assert_ok(spw_options_create(&gauge.options));
    for (size_t i = 0; i < SPW_COUNT(options); i++)
        assert_ok(spw_options_set(gauge.options, options[i][0], options[i][1]));
    return workplace_enter(state) || mkdir("a", 0700) || mkdir("b", 0700);
}

static int tear_down(void **state)
{
    disk_faults.write_error = 0;
    disk_faults.spared = 0;
    spw_options_destroy(gauge.options);
    return workplace_leave(state);
}

static int measure(struct tuning tuning, struct sample *sample)
{
    struct instruments instruments = gauge_instruments(&gauge, 0);

    return instruments.measure(instruments.context, "a test", &tuning, sample);
}

static void a_rig_has_the_tuning_that_was_asked_for(void **state)
{
    struct swap_rig rig;

    assert_ok(gauge_open_tuned(&gauge, &findings.space.defaults, SPW_MIB, &rig));
    rig_close(&rig);
    assert_ok(
        gauge_open_tuned(&gauge, &(struct tuning){128 * SPW_KIB, 5, .threads = 3}, SPW_MIB, &rig));
    assert_int_equal(rig.manager->chunking.chunk_bytes, 128 * SPW_KIB);
    assert_int_equal(rig.manager->chunking.depth, 2 * 5);
    assert_int_equal(rig.manager->settings.disk_threads, 3);
    rig_close(&rig);
}

static void a_rival_that_falls_back_is_ruled_out_even_in_strict_mode(void **state)
{
    struct sample sample = {0};

    assert_ok(measure(findings.space.defaults, &sample));
    assert_true(sample.bytes_per_s > 0 && sample.cpu_s_per_gb > 0);
    gauge.given.strict = true;
    assert_int_equal(measure((struct tuning){SPW_MIB, 2, .sqpoll = true}, &sample), -ENOTSUP);
    assert_contains(findings.refusals[KNOB_SQPOLL], "nothing polls");
    assert_string_equal(findings.refusals[KNOB_IOPOLL], "");
}

static void a_drive_that_fails_is_an_error_and_not_a_slow_result(void **state)
{
    struct sample sample;

    disk_faults.spared = 1;
    disk_faults.write_error = EIO;
    assert_fails(measure(findings.space.defaults, &sample), -EIO, "a write to 'b' failed");
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_rig_has_the_tuning_that_was_asked_for),
        TEST(a_rival_that_falls_back_is_ruled_out_even_in_strict_mode),
        TEST(a_drive_that_fails_is_an_error_and_not_a_slow_result),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
