#include "plan/homes.h"

#include <stdlib.h>

/* Moving a tensor this small costs more in latency than in bandwidth. */
#define SMALL_TENSOR_BYTES (64 * SPW_KIB)

enum { EXACTLY_PACKED_TENSORS = 8 };

/* By how much traffic a byte of home saves, the most first. */
enum merit { SMALL, LOADED_AND_STORED, USED_AGAIN_LATER, USED_ONCE, UNUSED };

struct candidate {
    enum merit merit;
    uint32_t first_step, tensor;
    uint64_t cost_bytes; /* over all frames */
};

static enum merit merit_of(const struct spw_graph_tensor *tensor)
{
    if (tensor->first_step == SPW_NONE)
        return UNUSED;
    if (tensor->size_bytes < SMALL_TENSOR_BYTES)
        return SMALL;
    if (tensor->kind == SPW_STATE)
        return LOADED_AND_STORED;
    return tensor->last_step > tensor->first_step + 1 ? USED_AGAIN_LATER : USED_ONCE;
}

static int by_merit_then_time(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    if (a->merit != b->merit)
        return spw_compare(a->merit, b->merit);
    if (a->first_step != b->first_step)
        return spw_compare(a->first_step, b->first_step);
    return spw_compare(a->tensor, b->tensor);
}

static int by_largest(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    return a->cost_bytes != b->cost_bytes ? spw_compare(b->cost_bytes, a->cost_bytes)
                                          : spw_compare(a->tensor, b->tensor);
}

static size_t list_homeless(const struct spw_draft *draft, enum spw_tier tier,
                            struct candidate *candidates)
{
    size_t count = 0;

    for (uint32_t i = 0; i < draft->graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &draft->graph->tensors.items[i];
        uint64_t copies = tensor->kind == SPW_CONST ? 1 : draft->machine->frame_count;

        if (spw_graph_has_home(draft->graph, i) && !draft->settled[i])
            candidates[count++] = (struct candidate){merit_of(tensor), tensor->first_step, i,
                                                     copies * spw_slot_bytes(draft, tier, i)};
    }
    return count;
}

static void settle(struct spw_draft *draft, enum spw_tier tier, const struct candidate *candidate,
                   uint64_t *room_bytes)
{
    uint32_t tensor = candidate->tensor;
    enum spw_segment segment = spw_home_segment(draft->graph->tensors.items[tensor].kind);

    if (draft->settled[tensor] || candidate->cost_bytes > *room_bytes)
        return;
    *room_bytes -= candidate->cost_bytes;
    draft->schedule.homes[tensor] =
        spw_draft_extend(draft, tier, segment, spw_slot_bytes(draft, tier, tensor));
    draft->settled[tensor] = true;
    if (tier == draft->machine->compute_tier)
        draft->schedule.slots[tensor] = draft->schedule.homes[tensor];
}

/*
 * Of equal candidates, takes an even share all through the iteration. Were they taken from the
 * front, the link below would idle while those ran, and hold up the steps of all the rest.
 */
static void settle_evenly(struct spw_draft *draft, enum spw_tier tier,
                          const struct candidate *candidates, size_t count, uint64_t *room_bytes)
{
    uint64_t total_bytes = 0, seen_bytes = 0, start_bytes = *room_bytes;

    for (size_t i = 0; i < count; i++)
        total_bytes += candidates[i].cost_bytes;
    double share = (double)start_bytes / (double)total_bytes;
    for (size_t i = 0; i < count; i++) {
        uint64_t taken_bytes = start_bytes - *room_bytes + candidates[i].cost_bytes;

        seen_bytes += candidates[i].cost_bytes;
        if ((double)taken_bytes <= share * (double)seen_bytes)
            settle(draft, tier, &candidates[i], room_bytes);
    }
    for (size_t i = 0; i < count; i++)
        settle(draft, tier, &candidates[i], room_bytes);
}

static void settle_by_merit(struct spw_draft *draft, enum spw_tier tier,
                            struct candidate *candidates, size_t count, uint64_t room_bytes)
{
    qsort(candidates, count, sizeof *candidates, by_merit_then_time);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && candidates[end].merit == candidates[first].merit)
            end++;
        settle_evenly(draft, tier, &candidates[first], end - first, &room_bytes);
    }
}

/* The room that is left once the candidates are taken in order, but for those in `passed_over`. */
static uint64_t pack(const struct candidate *candidates, size_t count, uint64_t passed_over,
                     uint64_t room_bytes)
{
    for (size_t i = 0; i < count; i++, passed_over >>= 1)
        if (!(passed_over & 1) && candidates[i].cost_bytes <= room_bytes)
            room_bytes -= candidates[i].cost_bytes;
    return room_bytes;
}

/* Tries every choice among the largest few, and fills up with the rest, largest first. */
static void settle_tightly(struct spw_draft *draft, enum spw_tier tier,
                           struct candidate *candidates, size_t count, uint64_t room_bytes)
{
    uint64_t choices = UINT64_C(1) << spw_min(count, EXACTLY_PACKED_TENSORS);
    uint64_t best = 0, least_left_bytes = UINT64_MAX;

    qsort(candidates, count, sizeof *candidates, by_largest);
    for (uint64_t choice = 0; choice < choices && least_left_bytes; choice++) {
        uint64_t left_bytes = pack(candidates, count, choice, room_bytes);

        if (left_bytes < least_left_bytes) {
            least_left_bytes = left_bytes;
            best = choice;
        }
    }
    for (size_t i = 0; i < count; i++, best >>= 1)
        if (!(best & 1))
            settle(draft, tier, &candidates[i], &room_bytes);
}

int spw_settle_homes(struct spw_draft *draft, enum spw_tier tier, uint64_t room_bytes)
{
    struct candidate *candidates = spw_allocate(draft->graph->tensors.count, sizeof *candidates);
    if (!candidates)
        return -ENOMEM;

    size_t count = list_homeless(draft, tier, candidates);
    if (draft->packs_homes)
        settle_tightly(draft, tier, candidates, count, room_bytes);
    else
        settle_by_merit(draft, tier, candidates, count, room_bytes);
    free(candidates);
    return 0;
}

/* Lays out the spills that are still unplaced. Those that get a place here drop to size 0. */
static int place_spills(struct spw_draft *draft, enum spw_tier tier, uint64_t room_bytes,
                        struct spw_place *places)
{
    struct spw_spill *spills = draft->spills.items;
    uint64_t height_bytes;

    for (size_t i = 0; tier == SPW_TIER_DISK && i < draft->spills.count; i++)
        spills[i].size_bytes = spw_round_up(spills[i].size_bytes, SPW_SECTOR_BYTES);
    int status = spw_fit_spills(spills, draft->spills.count, room_bytes, &height_bytes);
    if (status)
        return status;

    struct spw_place start = spw_draft_extend(draft, tier, SPW_SEGMENT_FRAME, height_bytes);
    for (size_t i = 0; i < draft->spills.count; i++) {
        if (spills[i].offset != SPW_LEFT_OUT) {
            places[i] = start;
            places[i].offset += spills[i].offset;
            spills[i].size_bytes = 0;
        }
    }
    return 0;
}

/* Spills come first: each is both stored and loaded, and many can take turns in one range. */
static int fill_tier(struct spw_draft *draft, enum spw_tier tier, struct spw_place *spill_places)
{
    const struct spw_machine *machine = draft->machine;
    uint64_t room_bytes = SPW_UNLIMITED;

    if (tier == SPW_TIER_HOST && machine->has_tier[SPW_TIER_DISK]) {
        uint64_t rounding_bytes = (1 + 2 * (uint64_t)machine->frame_count) * SPW_SECTOR_BYTES;

        room_bytes = spw_excess(machine->budget_bytes[tier], rounding_bytes);
    }
    int status = place_spills(draft, tier, room_bytes / machine->frame_count, spill_places);
    return status ? status
                  : spw_settle_homes(draft, tier, room_bytes - spw_draft_bytes(draft, tier));
}

static void replace_stand_in(const struct spw_schedule *schedule, struct spw_op *op,
                             const struct spw_place *spill_places)
{
    struct spw_place *below = op->from.tier == SPW_TIER_DISK ? &op->from : &op->to;

    if (spw_op_is_copy(op) && below->tier == SPW_TIER_DISK)
        *below = below->offset == SPW_AT_HOME ? schedule->homes[op->tensor]
                                              : spill_places[below->offset];
}

int spw_place_below(struct spw_draft *draft)
{
    struct spw_place *spill_places = spw_allocate(draft->spills.count, sizeof *spill_places);
    int status = spill_places ? 0 : -ENOMEM;

    for (enum spw_tier tier = draft->machine->compute_tier + 1; !status && tier < SPW_TIERS; tier++)
        if (draft->machine->has_tier[tier])
            status = fill_tier(draft, tier, spill_places);
    for (size_t i = 0; !status && i < draft->schedule.ops.count; i++)
        replace_stand_in(&draft->schedule, &draft->schedule.ops.items[i], spill_places);
    free(spill_places);
    return status;
}
