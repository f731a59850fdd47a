/* spillway bench pool --replay. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "command/workplace.h"
#include "support/text_file.h"

#define HEADER "id,lower,upper,size\n"

/* Sizes in the hand-worked cases are whole MiB, far above the size classes. */
#define MIB_1 "1048576"
#define MIB_2 "2097152"
#define MIB_3 "3145728"

static const struct process *replay(const char *text)
{
    put_file("in.csv", text);
    return spillway("bench pool --replay in.csv --json");
}

static void assert_usage(const struct process *process, uint64_t block_count,
                         uint64_t peak_live_bytes, uint64_t footprint_bytes)
{
    json_t *report = json_report(process, 0);

    assert_int_equal(report_number(report, NULL, "blocks"), block_count);
    assert_int_equal(report_number(report, NULL, "peak_live_bytes"), peak_live_bytes);
    assert_int_equal(report_number(report, NULL, "footprint_bytes"), footprint_bytes);
}

static double ratio_in(const struct process *process)
{
    return json_real_value(json_object_get(json_report(process, 0), "ratio"));
}

static void a_hole_that_is_too_small_raises_the_footprint(void **state)
{
    const struct process *process =
        replay(HEADER "a,0,1," MIB_1 "\nb,0,2," MIB_2 "\nc,1,2," MIB_2 "\n");

    assert_usage(process, 3, 4 * SPW_MIB, 5 * SPW_MIB);
    assert_true(ratio_in(process) == 1.25);
    assert_string_equal(process->errors, "");
    assert_string_equal(spillway("bench pool --replay in.csv")->output,
                        "Blocks     3\n"
                        "Peak live  4194304 bytes (4 MiB)\n"
                        "Footprint  5242880 bytes (5 MiB): 1.2500 times the peak\n");
}

static void frees_come_first_and_their_space_merges(void **state)
{
    assert_usage(replay(HEADER "c,-1,9," MIB_3 "\na,-5,-1," MIB_1 "\nb,-4,-1," MIB_2 "\n"), 3,
                 3 * SPW_MIB, 3 * SPW_MIB);
}

static void allocations_at_one_time_follow_the_file(void **state)
{
    assert_usage(replay(HEADER "b,0,2," MIB_2 "\na,0,1," MIB_1 "\nc,1,2," MIB_2 "\n"), 3,
                 4 * SPW_MIB, 4 * SPW_MIB);
}

static void the_footprint_counts_padding_and_the_peak_does_not(void **state)
{
    assert_usage(replay(HEADER "a,0,1,1048577\n"), 1, SPW_MIB + 1, SPW_MIB + 256);
    assert_usage(replay(HEADER "a,0,1,1\n"), 1, 1, 256);
}

#define ALIGNED(alignment) \
    "id,lower,upper,size,alignment\na,0,1," MIB_1 ",\nb,0,1," MIB_1 "," alignment "\n"

static void alignments_are_honoured_as_far_as_a_pool_can(void **state)
{
    const struct process *process = replay(ALIGNED("4194304"));

    assert_usage(process, 2, 2 * SPW_MIB, 5 * SPW_MIB);
    assert_string_equal(process->errors, "");

    process = replay(ALIGNED("6291456"));
    assert_usage(process, 2, 2 * SPW_MIB, 3 * SPW_MIB);
    assert_contains(process->errors, "1 buffer has an alignment that is no power of two");

    assert_usage(replay(ALIGNED("1099511627776")), 2, 2 * SPW_MIB, SPW_TIB + SPW_MIB);
    assert_refused(replay(ALIGNED("2199023255552")), 2, "in.csv: id 'b': its alignment");
}

static void what_a_pool_has_no_use_for_is_noticed(void **state)
{
    const struct process *process = replay("id,lower,upper,size,offset,gaps\n"
                                           "fixed,0,3," MIB_1 ",99999999,\n"
                                           "gapped,0,3," MIB_1 ",,1-2\n"
                                           "within,1,2," MIB_1 ",,\n"
                                           "weightless,0,3,0,,\n"
                                           "timeless,1,1," MIB_3 ",,\n");

    assert_usage(process, 3, 3 * SPW_MIB, 3 * SPW_MIB);
    assert_contains(process->errors, "2 buffers have no bytes or no lifetime");
    assert_contains(process->errors, "1 buffer has a fixed offset");
    assert_contains(process->errors, "1 buffer has gaps");
}

static void without_blocks_there_is_no_ratio(void **state)
{
    const struct process *process = replay(HEADER "a,0,1,0\n");

    assert_usage(process, 0, 0, 0);
    assert_true(json_is_null(json_object_get(json_report(process, 0), "ratio")));
    assert_contains(spillway("bench pool --replay in.csv")->output, "Footprint  0 bytes\n");
}

static void read_from_file(void)
{
    dup2(open("in.trace", O_RDONLY), STDIN_FILENO);
}

static void a_trace_may_come_from_standard_input(void **state)
{
    put_file("in.trace", "spillway-trace 1\n"
                         "tensor w " MIB_1 " const\ntensor a " MIB_2 " temp\n"
                         "tensor b " MIB_3 " output\n"
                         "step first 1 r=w w=a\nstep second 1 w=b\n");
    assert_usage(
        run_command((struct launch){.prepare = read_from_file}, "bench pool --json --replay -"), 3,
        4 * SPW_MIB, 4 * SPW_MIB);
}

static void nothing_is_reserved_for_a_huge_buffer(void **state)
{
    const uint64_t size_bytes = UINT64_C(1) << 61;

    assert_usage(replay(HEADER "a,0,1,2305843009213693952\n"), 1, size_bytes, size_bytes);
}

/* The sizes add up to less than 2^62, but not once the first is rounded up. */
static void a_buffer_that_cannot_fit_is_named(void **state)
{
    assert_refused(replay(HEADER "a,0,1,1048577\nb,0,1,4611686018426339228\n"), 2,
                   "in.csv: id 'b': its 4611686018426339228 bytes");
}

static void wrong_usage_and_bad_input_are_explained(void **state)
{
    assert_refused(spillway("bench pool"), 2, "--replay IN.csv");
    assert_refused(spillway("bench pool --replay="), 2, "--replay IN.csv");
    assert_refused(spillway("bench pool small.csv"), 2, "follows --replay");
    assert_refused(spillway("bench pool --replya small.csv"), 2, "did you mean --replay?");
    assert_refused(spillway("bench pool --replay small.csv --pool-size 1G"), 2, "opens no tiers");
    assert_refused(spillway("bench pol"), 2, "unknown benchmark 'pol'; did you mean 'pool'?");
    assert_refused(spillway("bench pool --replay absent.csv"), 2, "absent.csv: No such file");
    assert_refused(replay(HEADER "a,0,1,4\nb,0,1,many\n"), 2, "in.csv:3: ");
}

static void each_level_has_help(void **state)
{
    assert_contains(spillway("--help")->output, "\n  bench ");
    assert_contains(spillway("bench --help")->output, "\n  pool ");
    assert_contains(spillway("bench pool --help")->output, "--replay FILE");
    assert_int_equal(spillway("bench pool -h")->exit_status, 0);
    assert_int_equal(spillway("bench")->exit_status, 2);
}

enum { MODEL_BUFFERS = 200, MODEL_TIMES = 50 };

struct model_buffer {
    int lower, upper;
    uint64_t size_bytes;
    uint64_t start, end; /* both 0 until it is placed */
};

/* How far free space reaches from `start`: 0 within a block, and UINT64_MAX above them all. */
static uint64_t room_at(const struct model_buffer *buffers, int time, uint64_t start)
{
    uint64_t room_bytes = UINT64_MAX;

    for (const struct model_buffer *other = buffers; other < buffers + MODEL_BUFFERS; other++)
        if (other->upper > time && other->end > start)
            room_bytes = spw_min(room_bytes, spw_excess(other->start, start));
    return room_bytes;
}

/* The smallest hole that is large enough, and of equal ones the lowest. */
static void place_by_best_fit(struct model_buffer *buffers, struct model_buffer *born)
{
    uint64_t size_bytes = spw_round_up(born->size_bytes, 256);
    uint64_t best_start = UINT64_MAX, best_room = UINT64_MAX;

    for (const struct model_buffer *below = buffers; below < buffers + MODEL_BUFFERS; below++) {
        uint64_t start = below->upper > born->lower ? below->end : 0;
        uint64_t room = room_at(buffers, born->lower, start);

        if (room >= size_bytes && (room < best_room || (room == best_room && start < best_start))) {
            best_start = start;
            best_room = room;
        }
    }
    born->start = best_start;
    born->end = best_start + size_bytes;
}

static void compare_with_model(uint64_t seed)
{
    struct model_buffer buffers[MODEL_BUFFERS] = {0};
    uint64_t footprint_bytes = 0, peak_live_bytes = 0;
    FILE *file = fopen("in.csv", "w");

    fputs(HEADER, file);
    for (int i = 0; i < MODEL_BUFFERS; i++) {
        struct model_buffer *buffer = &buffers[i];

        buffer->lower = (int)random_below(&seed, MODEL_TIMES);
        buffer->upper = buffer->lower + 1 + (int)random_below(&seed, 15);
        buffer->size_bytes = 32 * SPW_KIB + 1 + random_below(&seed, SPW_KIB << i % 14);
        fprintf(file, "%d,%d,%d,%" PRIu64 "\n", i, buffer->lower, buffer->upper,
                buffer->size_bytes);
    }
    fclose(file);

    for (int time = 0; time < MODEL_TIMES; time++) {
        uint64_t live_bytes = 0;

        for (struct model_buffer *buffer = buffers; buffer < buffers + MODEL_BUFFERS; buffer++) {
            if (buffer->lower == time)
                place_by_best_fit(buffers, buffer);
            if (buffer->lower <= time && time < buffer->upper)
                live_bytes += buffer->size_bytes;
            footprint_bytes = spw_max(footprint_bytes, buffer->end);
        }
        peak_live_bytes = spw_max(peak_live_bytes, live_bytes);
    }
    assert_usage(spillway("bench pool --replay in.csv --json"), MODEL_BUFFERS, peak_live_bytes,
                 footprint_bytes);
}

static void large_blocks_go_by_exact_best_fit(void **state)
{
    for (uint64_t seed = 0; seed < 30; seed++)
        compare_with_model(seed);
}

static void real_models_need_no_more_than_by_best_fit(void **state)
{
    static const struct {
        const char *name;
        uint64_t peak_live_bytes;
        double best_fit_ratio;
    } models[] = {
        {"layouts/pangu_2.6B.csv", 5530099775, 1.120}, {"layouts/resnet50.csv", 1515472556, 1.003},
        {"layouts/G_1.csv", 3030937746, 1.003},        {"layouts/S_1.csv", 1498635932, 1.084},
        {"layouts/Y_1.csv", 497261190115, 1.022},
    };
    char path[PATH_MAX];

    for (size_t i = 0; i < SPW_COUNT(models); i++) {
        shared_data_path(models[i].name, path);

        const struct process *process = spillway("bench pool --json --replay %s", path);
        double ratio = ratio_in(process);
        assert_int_equal(report_number(json_report(process, 0), NULL, "peak_live_bytes"),
                         models[i].peak_live_bytes);
        if (ratio < 1 || ratio > models[i].best_fit_ratio + 0.01)
            fail_now("%s takes %.4f times its peak, and by best fit %.3f", models[i].name, ratio,
                     models[i].best_fit_ratio);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKPLACE_TEST(a_hole_that_is_too_small_raises_the_footprint),
        WORKPLACE_TEST(frees_come_first_and_their_space_merges),
        WORKPLACE_TEST(allocations_at_one_time_follow_the_file),
        WORKPLACE_TEST(the_footprint_counts_padding_and_the_peak_does_not),
        WORKPLACE_TEST(alignments_are_honoured_as_far_as_a_pool_can),
        WORKPLACE_TEST(what_a_pool_has_no_use_for_is_noticed),
        WORKPLACE_TEST(without_blocks_there_is_no_ratio),
        WORKPLACE_TEST(a_trace_may_come_from_standard_input),
        WORKPLACE_TEST(nothing_is_reserved_for_a_huge_buffer),
        WORKPLACE_TEST(a_buffer_that_cannot_fit_is_named),
        WORKPLACE_TEST(wrong_usage_and_bad_input_are_explained),
        WORKPLACE_TEST(each_level_has_help),
        WORKPLACE_TEST(large_blocks_go_by_exact_best_fit),
        cmocka_unit_test(real_models_need_no_more_than_by_best_fit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
