#include "format/trace.h"

#include <glob.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "support/test.h"
#include "support/text_file.h"

static struct spw_graph graph;

static int set_up(void **state)
{
    spw_graph_init(&graph);
    return 0;
}

static int tear_down(void **state)
{
    spw_graph_free(&graph);
    return 0;
}

static int read_path(const char *path)
{
    spw_graph_free(&graph);
    spw_graph_init(&graph);
    return spw_trace_read(path, &graph);
}

/* Gives the line that an error blames, or 0. */
static unsigned long read_bytes(const char *bytes, size_t size_bytes)
{
    struct text_file file = text_file_from_bytes(bytes, size_bytes);
    int status = read_path(file.path);

    text_file_close(&file);
    if (!status)
        return 0;
    assert_int_equal(status, -EINVAL);
    return blamed_line(file.path);
}

static void read_text(const char *text)
{
    if (read_bytes(text, strlen(text)))
        fail_now("%s", spw_last_error());
}

static void write_list(FILE *out, char letter, uint32_t first, uint32_t count)
{
    fprintf(out, " %c=", letter);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t index;

        assert_ok(spw_graph_index(&graph, graph.listed.items[first + i], &index));
        fprintf(out, "%s%s", i ? "," : "", graph.tensors.items[index].name);
    }
}

/* The graph as a clean trace, which the caller frees. */
static char *write_graph(void)
{
    char *text;
    size_t size_bytes;
    FILE *out = open_memstream(&text, &size_bytes);

    fputs("spillway-trace 1\n", out);
    for (size_t i = 0; i < graph.tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph.tensors.items[i];

        fprintf(out, "tensor %s %" PRIu64 " %s\n", tensor->name, tensor->size_bytes,
                spw_tensor_kind_names[tensor->kind]);
    }
    for (size_t i = 0; i < graph.steps.count; i++) {
        const struct spw_graph_step *step = &graph.steps.items[i];

        fprintf(out, "step %s %" PRIu64 ".%03" PRIu64, step->name, step->duration_ns / 1000,
                step->duration_ns % 1000);
        write_list(out, 'r', step->first_listed, step->read_count);
        write_list(out, 'w', step->first_listed + step->read_count, step->write_count);
        fputc('\n', out);
    }
    fclose(out);
    return text;
}

static void assert_reads_as(const char *text, const char *clean)
{
    read_text(text);
    char *written = write_graph();
    assert_string_equal(written, clean);
    free(written);
}

static const char sample[] = "spillway-trace 1\n"
                             "tensor r 4096 input\n"
                             "tensor w 1000000 const\n"
                             "tensor \u00e0 0 temp\n"
                             "tensor kv 64 state\n"
                             "tensor y 8 output\n"
                             "step embed 12.500 r=r,w w=\u00e0\n"
                             "step idle 0.000 r= w=\n"
                             "step attend 0.001 r=w,kv w=kv,y\n";

static void a_clean_trace_reads_back(void **state)
{
    assert_reads_as(sample, sample);
    assert_int_equal(graph.total_ns, 12501);
}

static void an_untidy_trace_reads_like_the_clean_one(void **state)
{
    assert_reads_as("\ufeff# exported\r\n\r\n"
                    "Spillway-Trace\t1 # header\r\n"
                    "  TENSOR r 4096.0 Input\r"
                    "tensor\u00a0w\t\t1e+06 CONST \n"
                    "tensor \u00e0\u202f0 temp#gone\n"
                    " \t\n"
                    "tensor kv 064 state\n"
                    "tensor y +8 output\n"
                    "Step embed 12.5 W=\u00e0 R = r , w\n"
                    "step idle 1e-05\n"
                    "step attend .001 r=w, kv w= kv,\ty",
                    sample);
}

static void a_mistake_is_blamed_on_its_line(void **state)
{
    static const char *const cases[][2] = {
        {"tensro b 1 temp", "not 'tensro'; did you mean 'tensor'?"},
        {"spillway-trace 1", "a second trace"},
        {"tensor b 1", "a field is missing"},
        {"tensor b 1 024 temp", "too many fields"},
        {"tensor b 1 cosnt", "did you mean 'const'?"},
        {"tensor b -1 temp", "negative"},
        {"tensor b 1.5 temp", "not a whole number"},
        {"tensor b 1,024 temp", "comma is ambiguous: write a whole number"},
        {"tensor b 4K temp", "'4K' is not a size in bytes"},
        {"tensor b 9999999999999999 temp", "past the limit"},
        {"tensor b 99999999999999999999999 temp", "overflows"},
        {"tensor b 1.23457e+11 temp", "may have been rounded"},
        {"tensor weight 1 temp", "declared twice"},
        {"tensor a,b 1 temp", "names cannot hold"},
        {"tensor caf\xe9 1 temp", "not UTF-8"},
        {"step s", "a field is missing"},
        {"step s r=weight", "a field is missing"},
        {"step s -1", "negative"},
        {"step s NaN", "not a number"},
        {"step s inf", "not a number"},
        {"step s 1e300", "past the limit"},
        {"step s 1,5", "write 1.5"},
        {"step s 5ms", "'5ms' is not a duration in microseconds"},
        {"step s 1 r=wieght", "unknown tensor 'wieght'; did you mean 'weight'?"},
        {"step s 1 r=Weight", "did you mean 'weight'?"},
        {"step s 1 r=w\u00e9ight", "byte for byte"},
        {"step s 1 r=weight weight", "commas between names"},
        {"step s 1 x=weight", "expected r= or w="},
        {"step s 1 r", "expected r= or w="},
        {"step s 1 r=weight,", "a comma with no tensor name"},
        {"step s 1 r=,weight", "a comma with no tensor name"},
        {"step s 1 r=weight, w=hidden", "a comma with no tensor name"},
        {"step s 1 r= r=weight", "r= twice"},
        {"step s 1 w=weight", "const"},
        {"step s 1 r=hidden", "before any step has written it"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        char text[256];
        int length = snprintf(text, sizeof text,
                              "spillway-trace 1\r\n\r\ntensor hidden 8 temp\r\n"
                              "tensor weight 8 const\r\n%s\r\nstep last 1\r\n",
                              cases[i][0]);

        assert_int_equal(read_bytes(text, length), 5);
        assert_contains(spw_last_error(), cases[i][1]);
    }
}

static void a_trace_has_a_header_then_tensors_then_steps(void **state)
{
    static const char *const cases[][2] = {
        {"", ":1: the file is empty"},
        {"step s 1\n", ":1: a trace starts with 'spillway-trace 1'"},
        {"spillway-trace\n", ":1: '' is not a format version"},
        {"spillway-trace 0\n", ":1: '0' is not a format version"},
        {"spillway-trace 2 more\n", ":1: the trace has format version 2"},
        {"spillway-trace 1 more\n", ":1: 'more' follows"},
        {"spillway-trace 1\ntensor a 1 temp\n", ":2: the trace has no steps"},
        {"spillway-trace 1\nstep s 1 r=a\n", ":2: step 's': unknown tensor 'a'; none has been"},
        {"spillway-trace 1\nstep s 1\ntensor a 1 temp\n", ":3: tensor 'a' comes after a step"},
    };

    for (size_t i = 0; i < SPW_COUNT(cases); i++) {
        assert_true(read_bytes(cases[i][0], strlen(cases[i][0])));
        assert_contains(spw_last_error(), cases[i][1]);
    }
}

/* State tensors only, since any step may read or write those. */
static void make_random_graph(uint64_t *seed)
{
    static const char *const stems[] = {"r", "w", "step", "1e", "\u5c42.", "a-b_/[]"};
    spw_tensor tensors[16], listed[12];
    char name[32];

    spw_graph_free(&graph);
    spw_graph_init(&graph);
    for (size_t i = 0; i < SPW_COUNT(tensors); i++) {
        struct spw_tensor_info info = {.name = name, .kind = SPW_TENSOR_STATE};

        snprintf(name, sizeof name, "%s%.0zu", stems[random_below(seed, SPW_COUNT(stems))], i);
        info.size_bytes = random_next(seed) >> (20 + random_below(seed, 44));
        assert_ok(spw_graph_add_tensor(&graph, &info, &tensors[i]));
    }
    for (uint64_t left = 1 + random_below(seed, 20); left; left--) {
        struct spw_step_info info = {.name = name, .reads = listed, .writes = listed + 6};

        for (size_t i = 0; i < SPW_COUNT(listed); i++)
            listed[i] = tensors[random_below(seed, SPW_COUNT(tensors))];
        info.duration_ns = random_next(seed) >> (20 + random_below(seed, 44));
        info.read_count = random_below(seed, 7);
        info.write_count = random_below(seed, 7);
        assert_ok(spw_graph_add_step(&graph, &info));
    }
}

static void random_graphs_survive_the_round_trip(void **state)
{
    for (uint64_t round = 0; round < 500; round++) {
        uint64_t seed = round;

        make_random_graph(&seed);
        char *text = write_graph();
        assert_reads_as(text, text);
        free(text);
    }
}

static void a_damaged_trace_is_refused_or_makes_a_sound_graph(void **state)
{
    uint64_t seed = 5;
    int refusals = 0;

    for (int round = 0; round < 20000; round++) {
        char text[2 * sizeof sample];

        memcpy(text, sample, sizeof sample);
        if (read_bytes(text, damage_text(&seed, text, strlen(sample), sizeof text))) {
            refusals++;
            continue;
        }
        char *clean = write_graph();
        assert_reads_as(clean, clean);
        free(clean);
    }
    assert_in_range(refusals, 2000, 19800);
}

static void traces_of_real_models_read(void **state)
{
    char path[PATH_MAX], pattern[PATH_MAX + 16];
    glob_t found;

    shared_data_path("traces/param_resnet18_b128.trace", path);
    assert_ok(read_path(path));
    assert_int_equal(graph.tensors.count, 461);
    assert_int_equal(graph.steps.count, 167);

    shared_data_path("traces", path);
    snprintf(pattern, sizeof pattern, "%s/*.trace", path);
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        assert_ok(read_path(found.gl_pathv[i]));
    globfree(&found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_clean_trace_reads_back, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_untidy_trace_reads_like_the_clean_one, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_mistake_is_blamed_on_its_line, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_trace_has_a_header_then_tensors_then_steps, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(random_graphs_survive_the_round_trip, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_damaged_trace_is_refused_or_makes_a_sound_graph, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(traces_of_real_models_read, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
