/* doubles: support/scarce_heap */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/names.h"
#include "command/workplace.h"
#include "format/trace.h"
#include "format/trace_writer.h"
#include "support/scarce_heap.h"

#define PATH "out.trace"

enum { MAX_TENSORS = 16, MAX_LISTED = 5 };

static struct spw_graph graph;

static int set_up(void **state)
{
    spw_graph_init(&graph);
    return workplace_enter(state);
}

static int tear_down(void **state)
{
    spw_graph_free(&graph);
    return workplace_leave(state);
}

static spw_tensor add_tensor(struct spw_tensor_info info)
{
    spw_tensor tensor;

    assert_ok(spw_graph_add_tensor(&graph, &info, &tensor));
    return tensor;
}

#define TENSOR(...) \
    add_tensor((struct spw_tensor_info){sizeof(struct spw_tensor_info), __VA_ARGS__})
#define LIST(...) (spw_tensor[]){__VA_ARGS__}, SPW_COUNT(((spw_tensor[]){__VA_ARGS__}))
#define STEP(...)                 \
    assert_ok(spw_graph_add_step( \
        &graph, &(struct spw_step_info){sizeof(struct spw_step_info), __VA_ARGS__}))

static void views_become_uses_of_their_sources(void **state)
{
    spw_tensor weight = TENSOR("weight", 64, .kind = SPW_TENSOR_CONST, .alignment_bytes = 4096);
    spw_tensor hidden = TENSOR("hidden", 32, .kind = SPW_TENSOR_TEMP);
    spw_tensor low = TENSOR("low", 16, .view_of = hidden);
    spw_tensor high = TENSOR("high", 16, .view_of = hidden, .view_offset_bytes = 16);
    spw_tensor nothing = TENSOR("nothing", 0, .view_of = hidden);
    spw_tensor empty = TENSOR("empty", 0, .kind = SPW_TENSOR_OUTPUT);

    STEP("idle", 0, LIST(nothing), NULL, 0);
    STEP("first", 1, LIST(empty, weight), LIST(low));
    STEP("second", 10000, NULL, 0, LIST(high, empty));
    STEP("both", 12500, LIST(high, low, weight), LIST(nothing));
    assert_ok(spw_trace_write(PATH, &graph));
    assert_string_equal(file_text(PATH), "spillway-trace 1\n"
                                         "tensor weight 64 const\n"
                                         "tensor hidden 32 temp\n"
                                         "tensor empty 0 output\n"
                                         "step idle 0\n"
                                         "step first 0.001 r=empty,weight w=hidden\n"
                                         "step second 10 r=hidden w=hidden,empty\n"
                                         "step both 12.5 r=hidden,weight\n");
}

/* Keywords, list letters, a byte order mark, quotes, and characters of every length. */
static void make_odd_name(uint64_t *seed, char name[64])
{
    static const char *const parts[] = {"r",
                                        "w",
                                        "step",
                                        "tensor",
                                        "spillway-trace",
                                        "1e3",
                                        "\xef\xbb\xbf",
                                        "\xe2\x80\x8b",
                                        "\"",
                                        "\\",
                                        "%s",
                                        "é",
                                        "重",
                                        "\xf4\x8f\xbf\xbf",
                                        ";",
                                        "-"};

    for (uint64_t left = 1 + random_below(seed, 3); left; left--)
        name = stpcpy(name, parts[random_below(seed, SPW_COUNT(parts))]);
}

static uint64_t random_magnitude(uint64_t *seed, unsigned most_bits)
{
    return random_below(seed, UINT64_C(1) << random_below(seed, most_bits + 1));
}

static void add_random_tensor(uint64_t *seed)
{
    char name[64];
    struct spw_tensor_info info = {sizeof info, name,
                                   .kind = random_below(seed, SPW_TENSOR_STATE + 1)};

    do
        make_odd_name(seed, name);
    while (spw_graph_find(&graph, name));
    info.size_bytes = random_magnitude(seed, 45);
    if (graph.tensors.count && !random_below(seed, 3)) {
        uint32_t source = random_below(seed, graph.tensors.count);
        uint64_t source_bytes = graph.tensors.items[source].size_bytes;

        info.view_of = spw_graph_handle(&graph, source);
        info.size_bytes = spw_min(info.size_bytes, source_bytes);
        info.view_offset_bytes = random_below(seed, source_bytes - info.size_bytes + 1);
    }
    add_tensor(info);
}

/* The graph refuses many of these, such as those that write a const tensor. */
static void offer_random_step(uint64_t *seed)
{
    spw_tensor listed[MAX_LISTED];
    char name[64];
    struct spw_step_info info = {sizeof info, name, random_magnitude(seed, 44), .reads = listed};
    uint64_t count = graph.tensors.count ? random_below(seed, MAX_LISTED + 1) : 0;

    make_odd_name(seed, name);
    for (uint64_t i = 0; i < count; i++)
        listed[i] = spw_graph_handle(&graph, random_below(seed, graph.tensors.count));
    info.read_count = random_below(seed, count + 1);
    info.writes = listed + info.read_count;
    info.write_count = count - info.read_count;
    spw_graph_add_step(&graph, &info);
}

static void make_random_graph(uint64_t seed)
{
    spw_graph_free(&graph);
    spw_graph_init(&graph);
    for (uint64_t left = random_below(&seed, MAX_TENSORS + 1); left; left--)
        add_random_tensor(&seed);
    for (uint64_t step_count = 1 + random_below(&seed, 20); graph.steps.count < step_count;)
        offer_random_step(&seed);
}

/* Gives each storage of the graph its number in the copy. */
static void assert_same_tensors(const struct spw_graph *copy, uint32_t numbers[MAX_TENSORS])
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < graph.tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph.tensors.items[i];

        if (tensor->storage != i)
            continue;
        assert_int_equal(spw_graph_find(copy, tensor->name), spw_graph_handle(copy, count));
        assert_int_equal(copy->tensors.items[count].size_bytes, tensor->size_bytes);
        assert_int_equal(copy->tensors.items[count].kind, tensor->kind);
        numbers[i] = count++;
    }
    assert_int_equal(copy->tensors.count, count);
}

/* A bit for each empty storage that the step lists as read, and a higher one if as written. */
static uint64_t listed_empties(const struct spw_graph *of, const struct spw_graph_step *step,
                               const uint32_t *numbers)
{
    uint64_t bits = 0;

    for (uint32_t i = 0; i < step->read_count + step->write_count; i++) {
        uint32_t storage =
            of->tensors.items[(uint32_t)of->listed.items[step->first_listed + i]].storage;
        uint32_t bit =
            (numbers ? numbers[storage] : storage) + (i >= step->read_count) * MAX_TENSORS;

        bits |= (uint64_t)!of->tensors.items[storage].size_bytes << bit;
    }
    return bits;
}

static void assert_same_steps(const struct spw_graph *copy, const uint32_t *numbers)
{
    assert_int_equal(copy->steps.count, graph.steps.count);
    for (size_t i = 0; i < graph.steps.count; i++) {
        const struct spw_graph_step *step = &graph.steps.items[i], *twin = &copy->steps.items[i];

        assert_string_equal(twin->name, step->name);
        assert_int_equal(twin->duration_ns, step->duration_ns);
        assert_int_equal(twin->use_count, step->use_count);
        assert_int_equal(listed_empties(copy, twin, NULL), listed_empties(&graph, step, numbers));
    }
    for (size_t i = 0; i < graph.uses.count; i++) {
        assert_int_equal(copy->uses.items[i].tensor, numbers[graph.uses.items[i].tensor]);
        assert_int_equal(copy->uses.items[i].reads, graph.uses.items[i].reads);
        assert_int_equal(copy->uses.items[i].writes, graph.uses.items[i].writes);
    }
}

static void any_graph_reads_back_the_same(void **state)
{
    int fd = open(PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    char in_place[32]; /* which saves a thousand syncs */

    snprintf(in_place, sizeof in_place, "/dev/fd/%d", fd);
    for (uint64_t seed = 0; seed < 1000; seed++) {
        uint32_t numbers[MAX_TENSORS] = {0};
        struct spw_graph copy;

        make_random_graph(seed);
        spw_graph_init(&copy);
        assert_ok(spw_trace_write(in_place, &graph));
        assert_ok(spw_trace_read(PATH, &copy));
        assert_same_tensors(&copy, numbers);
        assert_same_steps(&copy, numbers);
        spw_graph_free(&copy);
    }
    close(fd);
}

static void assert_old_file_is_whole(void)
{
    assert_string_equal(file_text(PATH), "old");
    assert_int_equal(new_file_count(), 1);
}

static void a_graph_without_steps_is_refused(void **state)
{
    put_file(PATH, "old");
    TENSOR("unused", 1, .kind = SPW_TENSOR_CONST);
    assert_fails(spw_trace_write(PATH, &graph), -EINVAL, PATH ": the program has no steps");
    assert_old_file_is_whole();
}

static void a_bad_path_is_named(void **state)
{
    make_random_graph(1);
    assert_fails(spw_trace_write("no/such", &graph), -ENOENT, "no/such: No such file");
    assert_fails(spw_trace_write(".", &graph), -EISDIR, ".: Is a directory");
    assert_fails(spw_trace_write("", &graph), -EINVAL, "empty");
    assert_fails(spw_trace_write(NULL, &graph), -EINVAL, "NULL");
    assert_int_equal(new_file_count(), 0);
}

/* "step NAME 0 r" and these names, with '=' or ',' before each, fill a line if NAME has 8 bytes. */
enum { WIDE_COUNT = SPW_TRACE_MAX_LINE_BYTES / SPW_MAX_NAME_BYTES };
static spw_tensor wide[WIDE_COUNT];

static void add_wide_tensors(void)
{
    char name[SPW_MAX_NAME_BYTES];

    for (int i = 0; i < WIDE_COUNT; i++) {
        int length = SPW_MAX_NAME_BYTES - 1 - (i ? 0 : (int)strlen("step 12345678 0 r"));

        snprintf(name, sizeof name, "%0*d", length, i);
        wide[i] = TENSOR(name, 1, .kind = SPW_TENSOR_CONST);
    }
}

static void a_line_may_be_as_long_as_the_reader_takes_and_no_longer(void **state)
{
    struct spw_graph copy;

    add_wide_tensors();
    STEP("fits-yet", 0, wide, WIDE_COUNT, NULL, 0);
    assert_ok(spw_trace_write(PATH, &graph));
    spw_graph_init(&copy);
    assert_ok(spw_trace_read(PATH, &copy));
    spw_graph_free(&copy);

    put_file(PATH, "old");
    STEP("overflows", 0, wide, WIDE_COUNT, NULL, 0);
    assert_fails(spw_trace_write(PATH, &graph), -EINVAL, "'overflows' would take a line longer");
    assert_old_file_is_whole();
}

static void a_file_too_large_to_read_is_refused(void **state)
{
    put_file(PATH, "old");
    add_wide_tensors();
    for (uint64_t i = 1; i < SPW_TRACE_MAX_FILE_BYTES / SPW_TRACE_MAX_LINE_BYTES; i++)
        STEP("fits-yet", 0, wide, WIDE_COUNT, NULL, 0);
    assert_fails(spw_trace_write(PATH, &graph), -EINVAL, "past the limit of 1 GiB");
    assert_old_file_is_whole();
}

/* Each write through a view of state is also a read, so the trace lists twice as many. */
static void more_uses_than_can_be_read_are_refused(void **state)
{
    spw_tensor views[16];
    char name[8];

    if (SANITIZED)
        skip();
    for (size_t i = 0; i < SPW_COUNT(views); i++) {
        snprintf(name, sizeof name, "v%zu", i);
        spw_tensor source = TENSOR(name + 1, 2, .kind = SPW_TENSOR_STATE);
        views[i] = TENSOR(name, 1, .view_of = source);
    }
    while (graph.listed.count <= SPW_MAX_USES / 2)
        STEP("s", 0, NULL, 0, views, SPW_COUNT(views));
    assert_fails(spw_trace_write(PATH, &graph), -EINVAL, "16777216 reads and writes");
}

/* If either signal were raised, or left pending, it would end this program. */
static void a_size_limit_and_a_broken_pipe_are_errors(void **state)
{
    struct rlimit previous;
    sigset_t blocked;
    char path[32];
    int ends[2];

    signal(SIGXFSZ, SIG_DFL);
    signal(SIGPIPE, SIG_DFL);
    make_random_graph(1);
    put_file(PATH, "old");
    assert_ok(getrlimit(RLIMIT_FSIZE, &previous));
    assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, previous.rlim_max}));
    int status = spw_trace_write(PATH, &graph);
    assert_ok(setrlimit(RLIMIT_FSIZE, &previous));
    assert_fails(status, -EFBIG, PATH ": File too large");
    assert_old_file_is_whole();

    assert_ok(pipe(ends));
    close(ends[0]);
    snprintf(path, sizeof path, "/dev/fd/%d", ends[1]);
    assert_fails(spw_trace_write(path, &graph), -EPIPE, "Broken pipe");
    close(ends[1]);

    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    assert_false(sigismember(&blocked, SIGPIPE) || sigismember(&blocked, SIGXFSZ));
}

static void a_signal_that_was_pending_stays_the_callers(void **state)
{
    sigset_t only;

    make_random_graph(1);
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only, NULL);
    raise(SIGPIPE);
    assert_fails(spw_trace_write("/dev/full", &graph), -ENOSPC, "/dev/full: No space");
    assert_int_equal(sigtimedwait(&only, NULL, &(struct timespec){0}), SIGPIPE);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
}

static int write_over_old_file(void *context)
{
    put_file(PATH, "old");

    int status = spw_trace_write(PATH, &graph);
    if (status)
        assert_old_file_is_whole();
    return status;
}

static void any_allocation_may_fail(void **state)
{
    make_random_graph(1);
    assert_true(fail_each_allocation(write_over_old_file, NULL) > 0);
    assert_contains(file_text(PATH), "spillway-trace 1\n");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(views_become_uses_of_their_sources),
        TEST(any_graph_reads_back_the_same),
        TEST(a_graph_without_steps_is_refused),
        TEST(a_bad_path_is_named),
        TEST(a_line_may_be_as_long_as_the_reader_takes_and_no_longer),
        TEST(a_file_too_large_to_read_is_refused),
        TEST(more_uses_than_can_be_read_are_refused),
        TEST(a_size_limit_and_a_broken_pipe_are_errors),
        TEST(a_signal_that_was_pending_stays_the_callers),
        TEST(any_allocation_may_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
