#include "plan/seating.h"

#include <stdlib.h>
#include <string.h>

int spw_seating_init(struct spw_seating *seating, const struct spw_brief *brief,
                     uint64_t granule_bytes)
{
    const struct spw_graph *graph = brief->graph;

    *seating = (struct spw_seating){
        .brief = brief,
        .granule_bytes = granule_bytes,
        .slots = spw_allocate(graph->tensors.count, sizeof *seating->slots),
        .seats = spw_allocate(graph->uses.count, sizeof *seating->seats),
        .leaves = spw_allocate(graph->uses.count, sizeof *seating->leaves),
    };
    if (!seating->slots || !seating->seats || !seating->leaves)
        return -ENOMEM;
    for (size_t i = 0; i < graph->tensors.count; i++)
        seating->slots[i].tier = SPW_TIER_CALLER;
    for (uint32_t use = 0; use < graph->uses.count; use++)
        seating->leaves[use] = spw_is_forced_out(brief, use);
    return 0;
}

void spw_seating_free(struct spw_seating *seating)
{
    free(seating->slots);
    free(seating->seats);
    free(seating->leaves);
    *seating = (struct spw_seating){0};
}

void spw_seating_copy(struct spw_seating *to, const struct spw_seating *from)
{
    const struct spw_graph *graph = from->brief->graph;
    struct spw_seating copy = *from;

    copy.slots = memcpy(to->slots, from->slots, graph->tensors.count * sizeof *to->slots);
    copy.seats = memcpy(to->seats, from->seats, graph->uses.count * sizeof *to->seats);
    copy.leaves = memcpy(to->leaves, from->leaves, graph->uses.count * sizeof *to->leaves);
    *to = copy;
}

void spw_seating_settle(struct spw_seating *seating, uint32_t tensor)
{
    const struct spw_brief *brief = seating->brief;
    enum spw_segment segment = spw_home_segment(brief->graph->tensors.items[tensor].kind);

    seating->slots[tensor] =
        (struct spw_place){brief->machine->compute_tier, segment, seating->segment_bytes[segment]};
    seating->segment_bytes[segment] += spw_seat_bytes(seating, tensor);
}

static bool is_ever_away(const struct spw_brief *brief, const bool *is_away_after,
                         uint32_t last_use)
{
    uint32_t use = brief->gaps[last_use].next;

    while (use != last_use && !is_away_after[use])
        use = brief->gaps[use].next;
    return is_away_after[use];
}

void spw_seating_settle_stayers(struct spw_seating *seating, const bool *is_away_after)
{
    const struct spw_brief *brief = seating->brief;

    for (uint32_t use = 0; use < brief->graph->uses.count; use++)
        if (brief->gaps[use].next <= use && spw_use_swaps(seating, use) &&
            !is_ever_away(brief, is_away_after, use))
            spw_seating_settle(seating, brief->graph->uses.items[use].tensor);
    seating->window_bytes = spw_seating_room_bytes(seating);
}

static uint64_t seat_end(const struct spw_seating *seating, uint32_t use)
{
    return seating->seats[use] +
           spw_seat_bytes(seating, seating->brief->graph->uses.items[use].tensor);
}

static bool can_perch(const struct spw_seating *seating, uint32_t last_use)
{
    const struct spw_brief *brief = seating->brief;
    uint32_t use = brief->gaps[last_use].next;

    while (use != last_use && seating->seats[use] == seating->seats[last_use] &&
           !seating->leaves[use])
        use = brief->gaps[use].next;
    return use == last_use && !seating->leaves[use] &&
           spw_tensor_of_use(brief, use)->starts_with_read;
}

void spw_seating_perch(struct spw_seating *seating)
{
    const struct spw_brief *brief = seating->brief;
    uint64_t height_bytes = 0;
    uint32_t chosen = SPW_NONE;

    for (uint32_t use = 0; use < brief->graph->uses.count; use++) {
        if (!spw_use_swaps(seating, use) || seat_end(seating, use) < height_bytes)
            continue;
        if (seat_end(seating, use) > height_bytes)
            chosen = SPW_NONE;
        height_bytes = seat_end(seating, use);
        if (chosen == SPW_NONE && brief->gaps[use].next <= use && can_perch(seating, use))
            chosen = use;
    }
    for (uint32_t use = chosen; use != SPW_NONE;) {
        seating->seats[use] += seating->window_bytes - height_bytes;
        use = brief->gaps[use].next == chosen ? SPW_NONE : brief->gaps[use].next;
    }
}

uint64_t spw_seating_settled_bytes(const struct spw_seating *seating)
{
    const uint64_t *bytes = seating->segment_bytes;

    return bytes[SPW_SEGMENT_SHARED] + seating->brief->machine->frame_count *
                                           (bytes[SPW_SEGMENT_FRAME] + bytes[SPW_SEGMENT_KEPT]);
}

uint64_t spw_seating_room_bytes(const struct spw_seating *seating)
{
    const struct spw_machine *machine = seating->brief->machine;
    uint64_t left_bytes = spw_excess(machine->budget_bytes[machine->compute_tier],
                                     spw_seating_settled_bytes(seating));

    return spw_round_down(left_bytes / machine->frame_count, seating->granule_bytes);
}
