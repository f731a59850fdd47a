/* The Perfetto traces and the pictures of schedule and run. */
#include <math.h>
#include <stdio.h>

#include "command/workplace.h"
#include "command/xml.h"
#include "timeline/occupancy.h"

#define HOSTILE_NAME "</text>&\"\\\u00e9"
#define TRACE                                                                           \
    "spillway-trace 1\ntensor " HOSTILE_NAME " 1024000 const\ntensor b 2048000 state\n" \
    "step first 500 r=" HOSTILE_NAME "\nstep " HOSTILE_NAME " 1500 r=b w=b\n"
#define TIERS "--device-kind emulated --device-size 2048000 --program-plan-time 0 "

struct tally {
    uint64_t steps, hostile_copies, stalls, fullest_device_bytes;
};

/* Slices of a track come in order. */
static void assert_apart(json_t *ends, json_t *slice)
{
    char track[24];
    double start_ns = round(1000 * report_real(slice, "ts"));

    sprintf(track, "%.0f", report_real(slice, "tid"));
    assert_true(start_ns >= report_real(ends, track));
    json_object_set_new(ends, track, json_real(start_ns + round(1000 * report_real(slice, "dur"))));
}

static struct tally tally_perfetto(const char *path)
{
    json_t *file = json_load_file(path, JSON_REJECT_DUPLICATES, NULL), *ends = json_object(),
           *event;
    struct tally tally = {0};
    size_t i;

    assert_non_null(file);
    json_array_foreach(json_object_get(file, "traceEvents"), i, event)
    {
        const char *name = report_text(event, "name"), *phase = report_text(event, "ph");
        char track[24];

        if (!strcmp(name, "thread_name")) {
            sprintf(track, "%.0f", report_real(event, "tid"));
            json_object_set_new(ends, track, json_real(0));
        } else if (!strcmp(phase, "C") && !strcmp(name, "device")) {
            tally.fullest_device_bytes =
                spw_max(tally.fullest_device_bytes, report_number(event, "args", "bytes"));
        } else if (!strcmp(phase, "X")) {
            assert_apart(ends, event);
            tally.steps += report_real(event, "tid") == 2;
            tally.stalls += report_real(event, "tid") == 3;
            tally.hostile_copies += report_real(event, "tid") > 3 && !strcmp(name, HOSTILE_NAME);
        }
    }
    json_decref(ends);
    json_decref(file);
    return tally;
}

static void both_commands_write_every_step_and_keep_names_as_text(void **state)
{
    static const char *const commands[][2] = {{"schedule", "simulated<"}, {"run", "measured<"}};

    put_file("a&\xff.trace", TRACE);
    for (size_t i = 0; i < SPW_COUNT(commands); i++) {
        json_report(spillway("%s a&\xff.trace " TIERS
                             "--host-size 1M --iterations 5 --json --program-drift 0 "
                             "--perfetto out.json --svg out.svg",
                             commands[i][0]),
                    0);
        struct tally tally = tally_perfetto("out.json");
        const char *picture = file_text("out.svg");

        assert_int_equal(tally.steps, 10);
        assert_in_range(tally.stalls, 9, 10);
        assert_true(tally.hostile_copies >= 4);
        assert_int_equal(tally.fullest_device_bytes, 2048000);
        assert_well_formed(picture);
        assert_contains(picture, ">a&amp;\ufffd.trace: ");
        assert_contains(picture, commands[i][1]);
        assert_contains(picture, ">iteration 4 of 5<");
    }
}

/* The trace gives its steps no time, and the links none to speak of, so they are always off. */
static void a_run_that_plans_again_repeats_its_first_iteration(void **state)
{
    static const struct {
        const char *flags;
        uint64_t iterations_run, most_plans;
    } cases[] = {{"", 5, 2}, {"--iterations 3", 3, 1}, {"--program-drift 0", 4, 1}};

    put_file("in.trace", "spillway-trace 1\ntensor a 2048000 state\ntensor b 2048000 const\n"
                         "step one 0 r=a w=a\nstep two 0 r=b\n");
    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        json_t *report = clean_report(spillway("run in.trace " TIERS "--host-size 8M --json "
                                               "--device-bandwidth 1e15 --perfetto out.json %s",
                                               cases[i].flags));

        assert_in_range(report_number(report, NULL, "plans"), 1, cases[i].most_plans);
        assert_int_equal(tally_perfetto("out.json").steps, 2 * cases[i].iterations_run);
    }
}

static const char *draw(const char *arguments)
{
    assert_int_equal(spillway("schedule in.trace --svg out.svg %s", arguments)->exit_status, 0);
    const char *picture = file_text("out.svg");

    assert_well_formed(picture);
    assert_null(strstr(picture, "nan"));
    assert_null(strstr(picture, "inf"));
    return picture;
}

/* 1 ms to load, a step of 0.5, 2 to load, a step of 1.5 and 2 to store. */
static void the_picture_shows_the_figures(void **state)
{
    put_file("in.trace", TRACE);
    const char *picture = draw(TIERS "--policy serial --device-bandwidth 1024MB --disk-size 0");

    assert_contains(picture, "in.trace: 7.000 ms an iteration");
    assert_contains(picture, "The longest stall is 3.000 ms, before step 0 (first)");
    assert_contains(picture, ">28.6% of the time<");
    assert_contains(picture, ">71.4% of the time<");
    assert_contains(picture, ">42.9% busy<");
    assert_contains(picture, ">up to 1.95 MiB<");
    assert_null(strstr(picture, "disk"));
}

static void the_picture_takes_no_time_and_a_long_one(void **state)
{
    put_file("in.trace", "spillway-trace 1\nstep nothing 0\n");
    assert_contains(draw("--iterations 1"), "No step waits");
    assert_contains(draw("--iterations 2 --device-kind none"), ">iteration 2 of 2<");

    FILE *file = fopen("in.trace", "w");
    uint64_t seed = 1;
    fputs("spillway-trace 1\n", file);
    for (int i = 0; i < 3000; i++)
        fprintf(file, "tensor t%d %d state\n", i, 1 + (int)random_below(&seed, 1000000));
    for (int i = 0; i < 3000; i++)
        fprintf(file, "step s %d r=t%d w=t%d\n", (int)random_below(&seed, 1000), i, i);
    fclose(file);
    assert_true(strlen(draw(TIERS "--host-size 500M")) < 80000);
}

static void assert_levels(const struct occupancy *occupancy, enum spw_tier tier,
                          const struct level *levels, size_t count)
{
    assert_int_equal(occupancy->tiers[tier].count, count);
    assert_memory_equal(occupancy->tiers[tier].items, levels, count * sizeof *levels);
}

static void a_range_is_occupied_from_its_write_to_its_last_read(void **state)
{
    /* Half of `a` is copied out, so that half stays longer. The second write starts `a` anew. */
    struct event events[] = {
        {10, 20, .kind = SPW_EVENT_STEP, .index = 0},
        {10, 20, .size_bytes = 100, .kind = SPW_EVENT_BIND},
        {30, 40, .kind = SPW_EVENT_STEP, .index = 1},
        {30, 40, .size_bytes = 100, .kind = SPW_EVENT_BIND},
        {40, 60, .size_bytes = 50, .from_offset_bytes = 25, .kind = SPW_EVENT_COPY,
         .to = SPW_TIER_HOST},
        {70, 80, .kind = SPW_EVENT_STEP, .index = 0},
        {70, 80, .size_bytes = 100, .kind = SPW_EVENT_BIND},
    };
    static const struct level device[] = {{10, 100}, {40, 50}, {60, 0}, {70, 100}, {80, 0}};
    static const struct level host[] = {{10, 0}, {40, 50}, {60, 0}};
    spw_program *program =
        make_program("tensor a 100 temp\nstep make 0 w=a\nstep alter 0 r=a w=a\n");
    struct recording recording = {program, .events = {events, SPW_COUNT(events)}};
    struct occupancy occupancy;

    assert_ok(occupancy_find(&recording, &occupancy));
    assert_levels(&occupancy, SPW_TIER_DEVICE, device, SPW_COUNT(device));
    assert_levels(&occupancy, SPW_TIER_HOST, host, SPW_COUNT(host));
    occupancy_free(&occupancy);
    spw_program_destroy(program);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(both_commands_write_every_step_and_keep_names_as_text),
        WORKPLACE_TEST(a_run_that_plans_again_repeats_its_first_iteration),
        WORKPLACE_TEST(the_picture_shows_the_figures),
        WORKPLACE_TEST(the_picture_takes_no_time_and_a_long_one),
        cmocka_unit_test(a_range_is_occupied_from_its_write_to_its_last_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
