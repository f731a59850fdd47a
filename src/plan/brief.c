#include "plan/brief.h"

#include <stdlib.h>

/* The least that a step is taken to last, so that time passes even if no duration is given. */
#define LEAST_STEP_NS (5 * SPW_NS_PER_US)

/* Smaller copies leave a link idle between them. */
#define EFFICIENT_PART_BYTES (4 * SPW_MIB)

enum { PARTS_IN_TIER = 256, LEAST_PARTS_IN_TIER = 16, MOST_EXTRA_PARTS = 1 << 17 };

static int link_uses(struct spw_brief *brief)
{
    const struct spw_graph *graph = brief->graph;
    uint32_t *upcoming = spw_allocate(graph->tensors.count, sizeof *upcoming);

    if (!upcoming)
        return -ENOMEM;
    for (size_t i = 0; i < graph->tensors.count; i++)
        upcoming[i] = SPW_NONE;
    for (uint32_t use = (uint32_t)graph->uses.count; use--;)
        if (spw_kind_persists(spw_tensor_of_use(brief, use)->kind))
            upcoming[graph->uses.items[use].tensor] = use;
    for (uint32_t step = (uint32_t)graph->steps.count; step--;) {
        for (uint32_t i = 0; i < graph->steps.items[step].use_count; i++) {
            uint32_t use = graph->steps.items[step].first_use + i;
            uint32_t *next = &upcoming[graph->uses.items[use].tensor];

            brief->gaps[use] = (struct spw_gap_after){step, *next};
            *next = use;
        }
    }
    free(upcoming);
    return 0;
}

static uint64_t choose_part_bytes(const struct spw_brief *brief)
{
    const struct spw_graph *graph = brief->graph;
    uint64_t tier_bytes =
        brief->machine->budget_bytes[brief->machine->compute_tier] / brief->machine->frame_count;
    double touched_bytes = (double)graph->total_bytes;

    /* Its copies go one by one, so small ones would leave a drive's queue empty. */
    if (brief->machine->policy == SPW_POLICY_SERIAL)
        return SPW_MAX_TOTAL_BYTES;
    for (uint32_t use = 0; use < graph->uses.count; use++)
        touched_bytes += (double)spw_tensor_of_use(brief, use)->size_bytes;
    uint64_t part_bytes = spw_max(tier_bytes / PARTS_IN_TIER,
                                  spw_min(EFFICIENT_PART_BYTES, tier_bytes / LEAST_PARTS_IN_TIER));
    part_bytes = spw_max(part_bytes, (uint64_t)(touched_bytes / MOST_EXTRA_PARTS));
    return spw_round_up(part_bytes + !part_bytes, SPW_IO_UNIT_BYTES);
}

static uint64_t choose_small_bytes(const struct spw_brief *brief)
{
    const struct spw_machine *machine = brief->machine;
    uint64_t room_bytes =
        machine->budget_bytes[machine->compute_tier] / machine->frame_count / PARTS_IN_TIER;
    uint64_t bytes_by_bits[64] = {0};
    unsigned bits = 0;

    for (size_t i = 0; i < brief->graph->tensors.count; i++) {
        uint64_t size_bytes =
            spw_align_up(brief->graph->tensors.items[i].size_bytes, SPW_SECTOR_BYTES);

        bytes_by_bits[63 - __builtin_clzll(size_bytes | 1)] += size_bytes;
    }
    for (; bits < 62 && bytes_by_bits[bits] <= room_bytes; bits++)
        room_bytes -= bytes_by_bits[bits];
    return (UINT64_C(1) << bits) - SPW_SECTOR_BYTES + 1;
}

static int cut_into_parts(struct spw_brief *brief, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &brief->graph->tensors.items[index];
    uint64_t size_bytes = tensor->storage == index ? tensor->size_bytes : 0;
    uint64_t count = spw_divide_up(size_bytes, brief->part_bytes);
    int status = 0;

    for (uint64_t offset = 0; !status && offset < size_bytes; count--) {
        uint64_t even_bytes = spw_divide_up(size_bytes - offset, count);
        uint64_t part_bytes =
            spw_min(spw_round_up(even_bytes, SPW_IO_UNIT_BYTES), size_bytes - offset);

        status = SPW_ARRAY_PUSH(&brief->parts, (struct spw_part){offset, part_bytes, index});
        offset += part_bytes;
    }
    brief->first_parts[index + 1] = (uint32_t)brief->parts.count;
    return status;
}

int spw_brief_init(struct spw_brief *brief, const struct spw_graph *graph,
                   const struct spw_machine *machine)
{
    *brief = (struct spw_brief){
        .graph = graph,
        .machine = machine,
        .gaps = spw_allocate(graph->uses.count, sizeof *brief->gaps),
        .start_ns = spw_allocate(graph->steps.count + 1, sizeof *brief->start_ns),
        .first_parts = spw_allocate(graph->tensors.count + 1, sizeof *brief->first_parts),
        /* Disk reads land in place when steps compute from the host. */
        .granule_bytes =
            machine->compute_tier == SPW_TIER_HOST ? SPW_SECTOR_BYTES : graph->alignment_bytes,
        .has_lower_tier =
            machine->has_tier[SPW_TIER_DISK] ||
            (machine->compute_tier == SPW_TIER_DEVICE && machine->has_tier[SPW_TIER_HOST]),
    };
    if (!brief->gaps || !brief->start_ns || !brief->first_parts)
        return -ENOMEM;

    for (uint32_t step = 0; step < graph->steps.count; step++)
        brief->start_ns[step + 1] =
            brief->start_ns[step] + spw_max(spw_step_ns(machine, graph, step), LEAST_STEP_NS);
    brief->part_bytes = choose_part_bytes(brief);
    brief->small_bytes = choose_small_bytes(brief);
    int status = link_uses(brief);
    for (uint32_t i = 0; !status && i < graph->tensors.count; i++) {
        brief->has_lender |= graph->tensors.items[i].lender != SPW_LENDER_NONE;
        status = cut_into_parts(brief, i);
    }
    return status;
}

void spw_brief_free(struct spw_brief *brief)
{
    free(brief->gaps);
    free(brief->start_ns);
    free(brief->parts.items);
    free(brief->first_parts);
}
