/* How the verifier's messages name operations and bytes. */
#include <inttypes.h>
#include <stdio.h>

#include "plan/verify_stages.h"

enum { NAME_BYTES_SHOWN = 72 };

struct spw_label spw_label_bytes(const struct spw_graph *graph, uint32_t tensor,
                                 uint64_t offset_bytes, uint64_t size_bytes)
{
    struct spw_label label;

    snprintf(label.text, sizeof label.text, "bytes %" PRIu64 " to %" PRIu64 " of '%.*s'",
             offset_bytes, offset_bytes + size_bytes, NAME_BYTES_SHOWN,
             graph->tensors.items[tensor].name);
    return label;
}

struct spw_label spw_label_op(const struct spw_schedule *schedule, size_t index)
{
    const struct spw_graph *graph = schedule->graph;
    const struct spw_op *op = spw_op_or_prime(schedule, index);
    bool is_prime = index >= schedule->ops.count;
    struct spw_label label;

    if (spw_op_is_copy(op))
        snprintf(label.text, sizeof label.text, "%s %zu (a copy of %.160s)",
                 is_prime ? "prime" : "op", is_prime ? index - schedule->ops.count : index,
                 spw_label_bytes(graph, op->tensor, op->offset_bytes, op->size_bytes).text);
    else
        snprintf(label.text, sizeof label.text, "op %zu (step %u '%.*s')", index, op->step,
                 NAME_BYTES_SHOWN, graph->steps.items[op->step].name);
    return label;
}

int spw_blame_op(const struct spw_schedule *schedule, size_t index, int status)
{
    if (status != -EFAULT)
        return status;
    return spw_fail(status, "%s: %s", spw_label_op(schedule, index).text, spw_last_error());
}
