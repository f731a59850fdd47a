#include "plan/footprint.h"

#include <stdio.h>

#include "base/units.h"

/* Few and short enough to leave room in a message for the remedy. */
enum { TENSORS_NAMED = 6, NAME_BYTES_SHOWN = 72 };

struct spw_footprint spw_largest_step(const struct spw_graph *graph, uint64_t granule_bytes,
                                      const struct spw_place *slots)
{
    struct spw_footprint largest = {0};

    for (uint32_t index = 0; index < graph->steps.count; index++) {
        const struct spw_graph_step *step = &graph->steps.items[index];
        uint64_t size_bytes = 0;

        for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
            uint32_t tensor = graph->uses.items[i].tensor;

            if (!slots || slots[tensor].tier == SPW_TIER_CALLER)
                size_bytes += spw_round_up(graph->tensors.items[tensor].size_bytes, granule_bytes);
        }
        if (size_bytes > largest.size_bytes)
            largest = (struct spw_footprint){index, size_bytes};
    }
    return largest;
}

static bool ranks_before(const struct spw_graph_tensor *a, const struct spw_graph_tensor *b)
{
    return a->size_bytes != b->size_bytes ? a->size_bytes > b->size_bytes : a < b;
}

/* The step's largest tensor that ranks after `previous`, which may be NULL. */
static const struct spw_graph_tensor *next_largest(const struct spw_graph *graph,
                                                   const struct spw_graph_step *step,
                                                   const struct spw_graph_tensor *previous)
{
    const struct spw_graph_tensor *best = NULL;

    for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[graph->uses.items[i].tensor];

        if ((!previous || ranks_before(previous, tensor)) && (!best || ranks_before(tensor, best)))
            best = tensor;
    }
    return best;
}

void spw_describe_step(const struct spw_graph *graph, struct spw_footprint footprint, char *text,
                       size_t text_bytes)
{
    const struct spw_graph_step *step = &graph->steps.items[footprint.step];
    const struct spw_graph_tensor *tensor = NULL;
    char list[TENSORS_NAMED * (NAME_BYTES_SHOWN + 32)] = "";
    size_t length = 0;

    for (int i = 0; i < TENSORS_NAMED && (tensor = next_largest(graph, step, tensor)); i++)
        length +=
            (size_t)snprintf(list + length, sizeof list - length, "%s'%.*s' %s", i ? ", " : "",
                             NAME_BYTES_SHOWN, tensor->name, SPW_SIZE(tensor->size_bytes));
    if (step->use_count > TENSORS_NAMED)
        snprintf(list + length, sizeof list - length, " and %u more",
                 step->use_count - TENSORS_NAMED);
    snprintf(text, text_bytes, "step %u '%.*s' uses %s at once (%s)", footprint.step,
             NAME_BYTES_SHOWN, step->name, SPW_SIZE(footprint.size_bytes), list);
}
