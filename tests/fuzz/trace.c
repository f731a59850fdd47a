#include <inttypes.h>

#include "format/trace.h"
#include "format/trace_writer.h"
#include "fuzz/reading.h"
#include "fuzz/targets.h"
#include "learn/transcript.h"

static void describe_step(const struct spw_graph *graph, uint32_t number, FILE *description)
{
    const struct spw_graph_step *step = &graph->steps.items[number];

    fprintf(description, "%s %" PRIu64 "\n", step->name, step->duration_ns);
    for (uint32_t i = 0; i < step->use_count; i++) {
        const struct spw_use *use = &graph->uses.items[step->first_use + i];

        assert_true(use->tensor < graph->tensors.count);
        const struct spw_graph_tensor *tensor = &graph->tensors.items[use->tensor];
        assert_in_range(number, tensor->first_step, tensor->last_step);
        assert_false(use->writes && tensor->kind == SPW_TENSOR_CONST);
        fprintf(description, "%" PRIu32 " %d %d\n", use->tensor, use->reads, use->writes);
    }
}

/* A program that learns reads names such as "a@2" as later lives of a key, of the same kind. */
static void check_learning(const struct spw_graph *graph)
{
    struct spw_lore lore = {0};

    assert_ok(spw_lore_cover(&lore, graph->tensors.count));
    assert_ok(spw_transcript_read(graph, &lore));
    assert_in_range(lore.lives.count, 0, graph->tensors.count);
    for (size_t i = 0; i < lore.lives.count; i++) {
        assert_true(lore.lives.items[i].tensor < graph->tensors.count);
        assert_false(spw_kind_is_lasting(graph->tensors.items[lore.lives.items[i].tensor].kind));
    }
    spw_lore_free(&lore);
}

static int describe(const char *path, FILE *description)
{
    struct spw_graph graph;

    spw_graph_init(&graph);
    int status = spw_trace_read(path, &graph);
    for (uint32_t i = 0; !status && i < graph.tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph.tensors.items[i];

        assert_int_equal(spw_graph_find(&graph, tensor->name), spw_graph_handle(&graph, i));
        assert_true(tensor->size_bytes <= SPW_MAX_TOTAL_BYTES);
        fprintf(description, "%s %" PRIu64 " %d\n", tensor->name, tensor->size_bytes, tensor->kind);
    }
    for (uint32_t i = 0; !status && i < graph.steps.count; i++)
        describe_step(&graph, i, description);
    if (!status)
        check_learning(&graph);
    spw_graph_free(&graph);
    return status;
}

static bool copy(const char *path, const char *copy_path)
{
    struct spw_graph graph;

    spw_graph_init(&graph);
    assert_ok(spw_trace_read(path, &graph));
    assert_ok(spw_trace_write(copy_path, &graph));
    spw_graph_free(&graph);
    return true;
}

bool fuzz_trace(const char *bytes, size_t size_bytes)
{
    return check_reading(&(struct text_format){.describe = describe, .copy = copy}, bytes,
                         size_bytes);
}
