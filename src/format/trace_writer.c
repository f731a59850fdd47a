#include "format/trace_writer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/destination.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "format/trace.h"

_Static_assert(1 + SPW_MAX_TENSORS + SPW_MAX_STEPS <= SPW_TRACE_MAX_LINES,
               "every graph is within the limit on lines");

struct writer {
    const struct spw_graph *graph;
    FILE *stream; /* NULL to measure only */
    uint64_t file_bytes, name_count;

    /* Lists are numbered from 1, so that none names a tensor twice. */
    uint32_t list, *latest_lists;
    const char *separator; /* what comes before the list's next name */
};

static void put(struct writer *writer, const char *text)
{
    size_t length = strlen(text);

    writer->file_bytes += length;
    if (writer->stream)
        fwrite_unlocked(text, 1, length, writer->stream);
}

static void put_tensor(struct writer *writer, const struct spw_graph_tensor *tensor)
{
    char rest[48];

    snprintf(rest, sizeof rest, " %" PRIu64 " %s\n", tensor->size_bytes,
             spw_tensor_kind_names[tensor->kind]);
    put(writer, "tensor ");
    put(writer, tensor->name);
    put(writer, rest);
}

/* Exact, with no more digits than that takes, and the same in any locale. */
static void put_microseconds(struct writer *writer, uint64_t duration_ns)
{
    char text[32];
    int length = snprintf(text, sizeof text, " %" PRIu64 ".%03" PRIu64, duration_ns / SPW_NS_PER_US,
                          duration_ns % SPW_NS_PER_US);

    while (text[length - 1] == '0')
        length--;
    text[length - (text[length - 1] == '.')] = '\0';
    put(writer, text);
}

static void put_name_once(struct writer *writer, uint32_t storage)
{
    if (writer->latest_lists[storage] == writer->list)
        return;
    writer->latest_lists[storage] = writer->list;
    writer->name_count++;
    put(writer, writer->separator);
    put(writer, writer->graph->tensors.items[storage].name);
    writer->separator = ",";
}

/* Keeps the order in which the step lists them. An empty view of some bytes uses none of them. */
static void put_listed(struct writer *writer, const char *opening, uint32_t first, uint32_t count)
{
    const struct spw_graph *graph = writer->graph;

    writer->list++;
    writer->separator = opening;
    for (uint32_t i = first; i < first + count; i++) {
        const struct spw_graph_tensor *tensor =
            &graph->tensors.items[(uint32_t)graph->listed.items[i]];

        if (tensor->size_bytes || !graph->tensors.items[tensor->storage].size_bytes)
            put_name_once(writer, tensor->storage);
    }
}

static int put_step(struct writer *writer, const struct spw_graph_step *step)
{
    const struct spw_use *uses = &writer->graph->uses.items[step->first_use];
    uint64_t line_start = writer->file_bytes;

    put(writer, "step ");
    put(writer, step->name);
    put_microseconds(writer, step->duration_ns);
    put_listed(writer, " r=", step->first_listed, step->read_count);
    for (uint32_t i = 0; i < step->use_count; i++)
        if (uses[i].reads) /* a write through a view reads its source */
            put_name_once(writer, uses[i].tensor);
    put_listed(writer, " w=", step->first_listed + step->read_count, step->write_count);

    if (writer->file_bytes - line_start > SPW_TRACE_MAX_LINE_BYTES)
        return spw_fail(-EINVAL, "step %s would take a line longer than the limit of %s",
                        SPW_QUOTE(step->name), SPW_SIZE(SPW_TRACE_MAX_LINE_BYTES));
    put(writer, "\n");
    if (writer->file_bytes > SPW_TRACE_MAX_FILE_BYTES)
        return spw_fail(-EINVAL, "step %s would take the trace past the limit of %s",
                        SPW_QUOTE(step->name), SPW_SIZE(SPW_TRACE_MAX_FILE_BYTES));
    if (writer->name_count > SPW_MAX_USES)
        return spw_fail(-EINVAL,
                        "step %s would take the trace past the limit of %u reads and writes",
                        SPW_QUOTE(step->name), SPW_MAX_USES);
    return 0;
}

static int put_graph(FILE *stream, const void *context)
{
    const struct spw_graph *graph = context;
    struct writer writer = {.graph = graph, .stream = stream};
    int status = 0;

    writer.latest_lists = spw_allocate(graph->tensors.count, sizeof *writer.latest_lists);
    if (!writer.latest_lists)
        return -ENOMEM;
    put(&writer, "spillway-trace 1\n");
    for (size_t i = 0; i < graph->tensors.count; i++)
        if (graph->tensors.items[i].storage == i)
            put_tensor(&writer, &graph->tensors.items[i]);
    for (size_t i = 0; !status && i < graph->steps.count; i++)
        status = put_step(&writer, &graph->steps.items[i]);
    free(writer.latest_lists);
    return status;
}

/* It comes before any writing, since a pipe cannot take back what it was given. */
static int check_readable(const struct spw_graph *graph)
{
    if (!graph->steps.count)
        return spw_fail(-EINVAL, "the program has no steps yet, and a trace needs at least one");
    return put_graph(NULL, graph);
}

int spw_trace_write(const char *path, const struct spw_graph *graph)
{
    struct spw_destination destination;

    if (!path || !*path)
        return spw_fail(-EINVAL, "the path of the file to write is %s", path ? "empty" : "NULL");

    int status = check_readable(graph);
    if (!status)
        status = spw_destination_prepare(&destination, path);
    if (!status)
        status = spw_destination_write(&destination, put_graph, graph);
    if (status)
        spw_blame_file(path, "");
    return status;
}
