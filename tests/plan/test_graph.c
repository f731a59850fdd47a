#include "plan/graph.h"

#include <stdio.h>

#include "base/names.h"
#include "support/test.h"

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

static spw_tensor add(struct spw_tensor_info info)
{
    spw_tensor added;

    assert_ok(spw_graph_add_tensor(&graph, &info, &added));
    return added;
}

static spw_tensor add_tensor(const char *name, uint64_t size_bytes, enum spw_tensor_kind kind)
{
    return add((struct spw_tensor_info){.name = name, .size_bytes = size_bytes, .kind = kind});
}

static spw_tensor add_view(const char *name, spw_tensor source, uint64_t offset_bytes,
                           uint64_t size_bytes)
{
    return add((struct spw_tensor_info){.name = name,
                                        .size_bytes = size_bytes,
                                        .view_of = source,
                                        .view_offset_bytes = offset_bytes});
}

/* A step that reads one tensor and writes another. 0 stands for none. */
static int add_step(spw_tensor read, spw_tensor written)
{
    struct spw_step_info info = {
        .name = "s",
        .duration_ns = 1,
        .reads = &read,
        .read_count = read != 0,
        .writes = &written,
        .write_count = written != 0,
    };

    return spw_graph_add_step(&graph, &info);
}

static const struct spw_graph_tensor *about(spw_tensor tensor)
{
    uint32_t index;

    assert_ok(spw_graph_index(&graph, tensor, &index));
    return &graph.tensors.items[index];
}

static void assert_use(size_t position, spw_tensor storage, bool reads, bool writes)
{
    assert_true(position < graph.uses.count);
    struct spw_use use = graph.uses.items[position];
    assert_int_equal(spw_graph_handle(&graph, use.tensor), storage);
    assert_int_equal(use.reads, reads);
    assert_int_equal(use.writes, writes);
}

/* Changes with anything that adding a tensor or a step changes. */
static uint64_t fingerprint(void)
{
    const uint64_t totals[] = {graph.tensors.count,  graph.steps.count, graph.uses.count,
                               graph.listed.count,   graph.total_bytes, graph.total_ns,
                               graph.alignment_bytes};
    uint64_t hash = 0;

    for (size_t i = 0; i < SPW_COUNT(totals); i++)
        hash = spw_mix(hash + totals[i]);
    for (size_t i = 0; i < graph.tensors.count; i++) {
        hash = spw_mix(hash + graph.tensors.items[i].first_step);
        hash = spw_mix(hash + graph.tensors.items[i].last_step);
    }
    return hash;
}

#define assert_refused(add_function, cause, ...)                         \
    do {                                                                 \
        uint64_t before = fingerprint();                                 \
        assert_fails(add_function(&graph, __VA_ARGS__), -EINVAL, cause); \
        assert_int_equal(fingerprint(), before);                         \
    } while (0)
#define assert_tensor_refused(cause, ...)                                               \
    assert_refused(spw_graph_add_tensor, cause, &(struct spw_tensor_info){__VA_ARGS__}, \
                   &(spw_tensor){0})
#define assert_step_refused(cause, ...) \
    assert_refused(spw_graph_add_step, cause, &(struct spw_step_info){__VA_ARGS__})

static void every_name_is_found_as_the_table_grows(void **state)
{
    char name[16];

    assert_int_equal(spw_graph_find(&graph, "t0"), 0);
    for (uint32_t i = 0; i < 5000; i++) {
        snprintf(name, sizeof name, "t%u", i);
        assert_int_equal(add_tensor(name, i, SPW_TENSOR_TEMP), spw_graph_handle(&graph, i));
    }
    for (uint32_t i = 0; i < 5000; i++) {
        snprintf(name, sizeof name, "t%u", i);
        assert_int_equal(about(spw_graph_find(&graph, name))->size_bytes, i);
    }
    assert_int_equal(spw_graph_find(&graph, "T0"), 0);
}

static void only_its_own_handles_are_taken(void **state)
{
    spw_tensor mine = add_tensor("a", 1, SPW_TENSOR_STATE), foreign;
    struct spw_graph other;
    uint32_t index;

    spw_graph_init(&other);
    assert_ok(spw_graph_add_tensor(&other, &(struct spw_tensor_info){.name = "a"}, &foreign));
    spw_graph_free(&other);

    assert_fails(spw_graph_index(&graph, 0, &index), -EINVAL, "not a tensor of this program");
    assert_fails(spw_graph_index(&graph, mine + 1, &index), -EINVAL, "not a tensor");
    assert_fails(add_step(mine, foreign), -EINVAL, "not a tensor");
    assert_tensor_refused("view 'v'", .name = "v", .view_of = foreign);
}

static void a_step_has_one_use_of_each_tensor_in_order(void **state)
{
    spw_tensor a = add_tensor("a", 1, SPW_TENSOR_STATE), b = add_tensor("b", 1, SPW_TENSOR_CONST);
    spw_tensor empty = add_tensor("empty", 0, SPW_TENSOR_TEMP), reads[] = {b, empty, a, b};
    struct spw_step_info info = {
        .name = "s", .reads = reads, .read_count = 4, .writes = &a, .write_count = 1};

    assert_ok(spw_graph_add_step(&graph, &info));
    assert_int_equal(graph.uses.count, 2);
    assert_use(0, a, true, true);
    assert_use(1, b, true, false);
    assert_int_equal(graph.listed.count, 5);
    assert_memory_equal(graph.listed.items, reads, sizeof reads);
    assert_int_equal(about(empty)->first_step, SPW_NONE);
}

static void a_lifetime_runs_from_first_use_to_last(void **state)
{
    spw_tensor input = add_tensor("input", 1, SPW_TENSOR_INPUT),
               temp = add_tensor("temp", 1, SPW_TENSOR_TEMP);

    assert_ok(add_step(0, 0));
    assert_ok(add_step(input, temp));
    assert_ok(add_step(temp, 0));
    assert_int_equal(about(temp)->first_step, 1);
    assert_int_equal(about(temp)->last_step, 2);
    assert_int_equal(about(input)->last_step, 1);
    assert_true(about(input)->starts_with_read);
    assert_false(about(temp)->starts_with_read);
}

static void a_view_of_a_view_is_part_of_the_first_source(void **state)
{
    spw_tensor source = add_tensor("source", 100, SPW_TENSOR_CONST);
    spw_tensor outer = add_view("outer", source, 10, 50), inner = add_view("inner", outer, 20, 30);

    assert_int_equal(about(inner)->kind, SPW_TENSOR_CONST);
    assert_int_equal(about(inner)->storage_offset, 30);
    assert_int_equal(graph.total_bytes, 100);
    assert_ok(add_step(inner, 0));
    assert_use(0, source, true, false);
    assert_fails(add_step(0, inner), -EINVAL, "'inner', which is const");
    assert_tensor_refused("ends past the 50 bytes of 'outer'", .name = "v", .size_bytes = 31,
                          .view_of = outer, .view_offset_bytes = 20);
    assert_tensor_refused("ends past", .name = "v", .size_bytes = 2, .view_of = outer,
                          .view_offset_bytes = UINT64_MAX);
    assert_tensor_refused("ends past", .name = "v", .size_bytes = UINT64_MAX, .view_of = outer,
                          .view_offset_bytes = 2);
}

static void a_write_through_a_view_keeps_the_rest_of_a_live_source(void **state)
{
    spw_tensor temp = add_tensor("temp", 8, SPW_TENSOR_TEMP),
               cache = add_tensor("cache", 8, SPW_TENSOR_STATE);

    assert_ok(add_step(0, add_view("head", temp, 0, 4)));
    assert_ok(add_step(0, add_view("tail", temp, 4, 4)));
    assert_ok(add_step(0, temp));
    assert_ok(add_step(0, add_view("slot", cache, 2, 2)));
    assert_use(0, temp, false, true);
    assert_use(1, temp, true, true);
    assert_use(2, temp, false, true);
    assert_use(3, cache, true, true);
}

static void a_refused_tensor_changes_nothing(void **state)
{
    add((struct spw_tensor_info){.name = "a", .alignment_bytes = 512});
    assert_int_equal(graph.alignment_bytes, 512);
    assert_tensor_refused("declared twice", .name = "a", .size_bytes = 1, .alignment_bytes = 4096);
    assert_tensor_refused("needs a name", .name = NULL);
    assert_tensor_refused("unknown kind 5", .name = "b", .kind = 5);
    assert_tensor_refused("alignment 768", .name = "b", .alignment_bytes = 768);
    assert_tensor_refused("alignment 8192", .name = "b", .alignment_bytes = 8192);
    assert_int_equal(spw_graph_find(&graph, "b"), 0);
}

static void a_refused_step_changes_nothing(void **state)
{
    spw_tensor output = add_tensor("output", 1, SPW_TENSOR_OUTPUT);
    spw_tensor writes[] = {output, add_tensor("weight", 1, SPW_TENSOR_CONST)};

    assert_step_refused("step 's': it writes 'weight'", .name = "s", .duration_ns = 5,
                        .writes = writes, .write_count = 2);
    assert_step_refused("reads the output 'output' before", .name = "s", .reads = writes,
                        .read_count = 1, .writes = writes, .write_count = 1);
    assert_step_refused("no list", .name = "s", .read_count = 1);
    assert_step_refused("needs a name", .name = "");
    assert_ok(add_step(0, output));
    assert_use(0, output, false, true);
}

static void totals_stop_exactly_at_their_limits(void **state)
{
    spw_tensor all = add_tensor("all", SPW_MAX_TOTAL_BYTES, SPW_TENSOR_STATE);
    struct spw_step_info longest = {.name = "s", .duration_ns = SPW_MAX_TOTAL_NS};

    add_view("free", all, 0, SPW_MAX_TOTAL_BYTES);
    assert_tensor_refused("past the limit", .name = "b", .size_bytes = 1);
    assert_tensor_refused("past the limit", .name = "b", .size_bytes = UINT64_MAX);
    assert_ok(spw_graph_add_step(&graph, &longest));
    assert_step_refused("past the limit", .name = "s", .duration_ns = 1);
    assert_step_refused("past the limit", .name = "s", .duration_ns = UINT64_MAX);
    assert_step_refused("reads and writes", .name = "s", .reads = &all,
                        .read_count = SPW_MAX_USES + 1);
    assert_step_refused("reads and writes", .name = "s", .reads = &all, .read_count = 1,
                        .writes = &all, .write_count = UINT64_MAX);
}

static void steps_stop_exactly_at_their_limit(void **state)
{
    for (uint32_t i = 0; i < SPW_MAX_STEPS; i++)
        assert_ok(add_step(0, 0));
    assert_step_refused("limit of 4194304 steps", .name = "s");
}

static void names_are_utf8_without_separators(void **state)
{
    static const char *const good[] = {"a.b/c[0]:-", "\u00e0", "\u5c42", "\U0010ffff", "\u012c"};
    static const char *const separated[] = {"a b",  "a\t",     "a,b",    "a=b",   "#a",
                                            "\x7f", "a\u00a0", "\u2028", "\u3000"};
    static const char *const malformed[] = {
        "\x80", "a\xc3", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff",
    };
    char longest[SPW_MAX_NAME_BYTES + 2] = "";

    for (size_t i = 0; i < SPW_COUNT(good); i++)
        assert_ok(spw_name_check("tensor", good[i]));
    for (size_t i = 0; i < SPW_COUNT(separated); i++)
        assert_fails(spw_name_check("tensor", separated[i]), -EINVAL, "names cannot hold");
    for (size_t i = 0; i < SPW_COUNT(malformed); i++)
        assert_fails(spw_name_check("tensor", malformed[i]), -EINVAL, "not UTF-8");
    memset(longest, 'n', SPW_MAX_NAME_BYTES + 1);
    assert_fails(spw_name_check("step", longest), -EINVAL, "a step name is longer");
    assert_ok(spw_name_check("step", longest + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_name_is_found_as_the_table_grows, set_up, tear_down),
        cmocka_unit_test_setup_teardown(only_its_own_handles_are_taken, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_step_has_one_use_of_each_tensor_in_order, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_lifetime_runs_from_first_use_to_last, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_view_of_a_view_is_part_of_the_first_source, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_write_through_a_view_keeps_the_rest_of_a_live_source,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_refused_tensor_changes_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_refused_step_changes_nothing, set_up, tear_down),
        cmocka_unit_test_setup_teardown(totals_stop_exactly_at_their_limits, set_up, tear_down),
        cmocka_unit_test_setup_teardown(steps_stop_exactly_at_their_limit, set_up, tear_down),
        cmocka_unit_test_setup_teardown(names_are_utf8_without_separators, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
