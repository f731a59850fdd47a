#include "plan/draft.h"

#include <stdlib.h>
#include <string.h>

#include "plan/hazards.h"
#include "plan/routes.h"
#include "plan/spills.h"

const struct spw_stowage spw_tight_stowage = {
    .spill_share = 1, .preference = SPW_FILL_TIGHTLY, .is_tight = true};

static void copy_seating(const struct spw_seating *seating, struct spw_schedule *schedule)
{
    const struct spw_graph *graph = schedule->graph;
    uint64_t *segment_bytes = schedule->segment_bytes[seating->brief->machine->compute_tier];

    memcpy(schedule->slots, seating->slots, graph->tensors.count * sizeof *schedule->slots);
    for (uint32_t use = 0; use < graph->uses.count; use++)
        schedule->bindings[use] = spw_seating_find(seating, use);
    memcpy(segment_bytes, seating->segment_bytes, sizeof seating->segment_bytes);
    segment_bytes[SPW_SEGMENT_FRAME] += seating->window_bytes;
    schedule->packing = seating->packing;
}

/* The most that short-lived parts take below the compute tier at once. */
static int find_spill_peak(const struct spw_brief *brief, const struct spw_moves *moves,
                           uint64_t *peak_bytes)
{
    bool *is_below = spw_allocate(brief->parts.count, sizeof *is_below);
    uint64_t below_bytes = 0;

    if (!is_below)
        return -ENOMEM;
    for (size_t i = 0; i < moves->list.count; i++) {
        const struct spw_move *move = &moves->list.items[i];
        if (move->kind == SPW_MOVE_STEP)
            continue;

        const struct spw_part *part = &brief->parts.items[move->subject];
        uint64_t size_bytes = spw_align_up(part->size_bytes, SPW_SECTOR_BYTES);
        if (move->kind == SPW_MOVE_STORE && !spw_graph_has_home(brief->graph, part->tensor)) {
            is_below[move->subject] = true;
            *peak_bytes = spw_max(*peak_bytes, below_bytes += size_bytes);
        } else if (is_below[move->subject] && move->next_load == SPW_NONE) {
            is_below[move->subject] = false;
            below_bytes -= size_bytes;
        }
    }
    free(is_below);
    return 0;
}

/* So that the segments can lie end to end. */
static void round_segments(struct spw_schedule *schedule)
{
    for (enum spw_tier tier = SPW_TIER_HOST; tier < SPW_TIERS; tier++)
        for (int segment = 0; segment < SPW_SEGMENTS; segment++)
            schedule->segment_bytes[tier][segment] =
                spw_align_up(schedule->segment_bytes[tier][segment], SPW_SECTOR_BYTES);
}

static int stow(const struct spw_seating *seating, const struct spw_moves *moves,
                struct spw_stowage stowage, struct spw_schedule *schedule)
{
    const struct spw_machine *machine = seating->brief->machine;
    uint64_t frames = machine->frame_count, peak_bytes = 0;
    uint64_t host_bytes =
        machine->compute_tier == SPW_TIER_HOST ? 0 : machine->budget_bytes[SPW_TIER_HOST];
    bool host_is_lowest = !machine->has_tier[SPW_TIER_DISK] && seating->brief->has_lower_tier;

    int status = find_spill_peak(seating->brief, moves, &peak_bytes);
    if (status)
        return status;
    uint64_t wanted_bytes =
        (uint64_t)(stowage.spill_share * (double)peak_bytes) + stowage.buffer_bytes;
    uint64_t rounding_bytes = (1 + 2 * frames) * SPW_SECTOR_BYTES;
    uint64_t home_bytes = spw_excess(host_bytes, frames * wanted_bytes + rounding_bytes);
    status = spw_list_homes(seating, moves, host_is_lowest && stowage.is_tight ? 0 : home_bytes,
                            stowage.preference, schedule);
    if (status)
        return status;
    round_segments(schedule);

    uint64_t left_bytes = spw_excess(
        host_bytes, spw_schedule_tier_bytes(schedule, SPW_TIER_HOST, machine->frame_count));
    struct spw_routing routing = {spw_round_down(left_bytes / frames, SPW_SECTOR_BYTES),
                                  stowage.is_tight, stowage.buffer_bytes != 0, stowage.spares_disk};
    if (host_is_lowest && stowage.is_tight)
        routing.shelf_bytes = SPW_UNLIMITED;
    status = spw_route(seating, moves, routing, schedule);
    round_segments(schedule);
    return status;
}

enum spw_tier spw_overfull_tier(const struct spw_schedule *schedule,
                                const struct spw_machine *machine)
{
    enum spw_tier tier = SPW_TIER_DEVICE;

    while (tier < SPW_TIERS && spw_schedule_tier_bytes(schedule, tier, machine->frame_count) <=
                                   machine->budget_bytes[tier])
        tier++;
    return tier;
}

int spw_draft(const struct spw_seating *seating, struct spw_stowage stowage,
              struct spw_schedule *schedule)
{
    const struct spw_machine *machine = seating->brief->machine;
    struct spw_moves moves = {0};
    int status = spw_schedule_init(schedule, seating->brief->graph);

    if (!status)
        status = spw_list_moves(seating, &moves);
    if (!status) {
        copy_seating(seating, schedule);
        status = stow(seating, &moves, stowage, schedule);
    }
    spw_moves_free(&moves);
    if (status)
        return status;
    if (spw_overfull_tier(schedule, machine) != SPW_TIER_CALLER)
        return 1;
    return spw_derive_dependencies(schedule, machine->policy == SPW_POLICY_SERIAL);
}
