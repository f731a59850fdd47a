#include "plan/footprint.h"

#include <stdio.h>

#include "base/units.h"
#include "plan/roster.h"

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

void spw_describe_step(const struct spw_graph *graph, struct spw_footprint footprint, char *text,
                       size_t text_bytes)
{
    const struct spw_graph_step *step = &graph->steps.items[footprint.step];
    struct spw_roster roster = {0};

    for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[graph->uses.items[i].tensor];

        spw_roster_add(&roster, tensor->name, tensor->size_bytes);
    }
    snprintf(text, text_bytes, "step %u '%.*s' uses %s at once (%s)", footprint.step,
             SPW_ROSTER_NAME_BYTES, step->name, SPW_SIZE(footprint.size_bytes),
             spw_roster_text(&roster).text);
}
