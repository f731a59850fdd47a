#include "plan/homes.h"

#include <stdlib.h>

#include "plan/knapsack.h"

/* Moving a tensor this small costs more in latency than in bandwidth. */
#define SMALL_TENSOR_BYTES (64 * SPW_KIB)

/* What a byte of home is worth for each copy that it spares the link below. */
enum { READ_MERIT = 2, SMALL_MERIT = 1 << 30 };

static uint32_t write_merit(enum spw_preference preference)
{
    return preference == SPW_SAVE_READS ? READ_MERIT / 2 : READ_MERIT * 2;
}

/* In the compute tier, where the copies are yet to be planned and so are guessed. */
static uint32_t merit_of(const struct spw_graph_tensor *tensor, enum spw_preference preference)
{
    uint32_t loads =
        (uint32_t)tensor->starts_with_read + (tensor->last_step > tensor->first_step + 1);

    if (tensor->first_step == SPW_NONE)
        return 0;
    if (tensor->size_bytes < SMALL_TENSOR_BYTES)
        return SMALL_MERIT;
    return loads * READ_MERIT + (tensor->kind == SPW_TENSOR_CONST ? 0 : write_merit(preference));
}

static uint64_t copies_of(const struct spw_brief *brief, const struct spw_graph_tensor *tensor)
{
    return tensor->kind == SPW_TENSOR_CONST ? 1 : brief->machine->frame_count;
}

static bool is_homeless(const struct spw_seating *seating, uint32_t tensor)
{
    return spw_graph_has_home(seating->brief->graph, tensor) && !spw_has_slot(seating, tensor);
}

static void grant(struct spw_claim *claims, size_t count, uint64_t room_bytes,
                  enum spw_preference preference)
{
    (preference == SPW_FILL_TIGHTLY ? spw_grant_tightly : spw_grant_by_merit)(claims, count,
                                                                              room_bytes);
}

bool spw_must_stay(const struct spw_brief *brief, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &brief->graph->tensors.items[index];

    return tensor->residence == SPW_RESIDENCE_ALWAYS ||
           (!brief->has_lower_tier && tensor->lender == SPW_LENDER_NONE);
}

void spw_settle_bound_homes(struct spw_seating *seating)
{
    const struct spw_brief *brief = seating->brief;

    for (uint32_t i = 0; i < brief->graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &brief->graph->tensors.items[i];

        if (!is_homeless(seating, i))
            continue;
        if (brief->machine->compute_tier == SPW_TIER_HOST && tensor->lender == SPW_LENDER_MEMORY &&
            tensor->lent_address % spw_max(tensor->alignment_bytes, SPW_MIN_ALIGNMENT) == 0)
            seating->slots[i] =
                (struct spw_place){SPW_TIER_HOST, SPW_SEGMENT_LENT, tensor->lent_address};
        else if (spw_must_stay(brief, i))
            spw_seating_settle(seating, i);
    }
}

/* Gives NULL if memory runs out. */
static struct spw_claim *claim_compute_tier(const struct spw_seating *seating,
                                            enum spw_preference preference, size_t *count)
{
    const struct spw_graph *graph = seating->brief->graph;
    struct spw_claim *claims = spw_allocate(graph->tensors.count, sizeof *claims);

    *count = 0;
    for (uint32_t i = 0; claims && i < graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[i];

        if (is_homeless(seating, i) && tensor->residence != SPW_RESIDENCE_WHILE_USED)
            claims[(*count)++] = (struct spw_claim){
                merit_of(tensor, preference), tensor->first_step, i,
                .cost_bytes = copies_of(seating->brief, tensor) * spw_seat_bytes(seating, i)};
    }
    return claims;
}

/* Frees the claims, and returns how many were granted. */
static size_t settle_granted(struct spw_seating *seating, struct spw_claim *claims, size_t count)
{
    size_t granted = 0;

    for (size_t i = 0; i < count; i++) {
        if (claims[i].is_granted)
            spw_seating_settle(seating, claims[i].subject);
        granted += claims[i].is_granted;
    }
    free(claims);
    return granted;
}

int spw_settle_homes(struct spw_seating *seating, uint64_t room_bytes,
                     enum spw_preference preference)
{
    size_t count;
    struct spw_claim *claims = claim_compute_tier(seating, preference, &count);

    if (!claims)
        return -ENOMEM;
    grant(claims, count, room_bytes, preference);
    settle_granted(seating, claims, count);
    return 0;
}

int spw_settle_giants(struct spw_seating *seating, uint64_t room_bytes)
{
    size_t count;
    struct spw_claim *claims = claim_compute_tier(seating, SPW_FILL_TIGHTLY, &count);

    if (!claims)
        return -ENOMEM;
    spw_grant_largest(claims, count, room_bytes);
    size_t granted = settle_granted(seating, claims, count);
    return !granted || granted == count;
}

/* Leaves the claims of the parts that could be on the host or below it, and returns how many. */
static size_t claim_host(const struct spw_seating *seating, const struct spw_moves *moves,
                         enum spw_preference preference, struct spw_claim *claims)
{
    const struct spw_brief *brief = seating->brief;
    size_t count = 0;

    for (uint32_t i = (uint32_t)moves->list.count; i--;) {
        const struct spw_move *move = &moves->list.items[i];

        if (move->kind == SPW_MOVE_STEP)
            continue;
        claims[move->subject].merit +=
            move->kind == SPW_MOVE_LOAD ? READ_MERIT : write_merit(preference);
        claims[move->subject].moment = i;
    }
    for (uint32_t i = 0; i < brief->parts.count; i++) {
        const struct spw_part *part = &brief->parts.items[i];
        const struct spw_graph_tensor *tensor = &brief->graph->tensors.items[part->tensor];
        struct spw_claim claim = claims[i];

        if (!is_homeless(seating, part->tensor) || tensor->lender == SPW_LENDER_MEMORY ||
            (tensor->lender == SPW_LENDER_NONE && !brief->machine->has_tier[SPW_TIER_DISK]))
            continue;
        claim.subject = i;
        claim.merit += claim.merit && tensor->size_bytes < SMALL_TENSOR_BYTES ? SMALL_MERIT : 0;
        claim.cost_bytes =
            copies_of(brief, tensor) * spw_align_up(part->size_bytes, seating->granule_bytes);
        claims[count++] = claim;
    }
    return count;
}

static int choose_hosted(const struct spw_seating *seating, const struct spw_moves *moves,
                         uint64_t room_bytes, enum spw_preference preference, bool *is_hosted)
{
    const struct spw_brief *brief = seating->brief;
    struct spw_claim *claims = spw_allocate(brief->parts.count, sizeof *claims);
    if (!claims)
        return -ENOMEM;

    for (size_t i = 0; !brief->machine->has_tier[SPW_TIER_DISK] && i < brief->parts.count; i++) {
        const struct spw_part *part = &brief->parts.items[i];
        const struct spw_graph_tensor *tensor = &brief->graph->tensors.items[part->tensor];

        is_hosted[i] = is_homeless(seating, part->tensor) && tensor->lender == SPW_LENDER_NONE;
        room_bytes =
            spw_excess(room_bytes, is_hosted[i] * copies_of(brief, tensor) *
                                       spw_align_up(part->size_bytes, seating->granule_bytes));
    }
    size_t count = claim_host(seating, moves, preference, claims);
    grant(claims, count, room_bytes, preference);
    for (size_t i = 0; i < count; i++)
        is_hosted[claims[i].subject] = claims[i].is_granted;
    free(claims);
    return 0;
}

static struct spw_place take_home(const struct spw_seating *seating, const struct spw_part *part,
                                  bool is_hosted, struct spw_schedule *schedule)
{
    const struct spw_graph_tensor *tensor = &schedule->graph->tensors.items[part->tensor];
    struct spw_place home = {is_hosted ? SPW_TIER_HOST : SPW_TIER_DISK,
                             .segment = spw_home_segment(tensor->kind)};

    if (spw_has_slot(seating, part->tensor))
        return spw_place_after(seating->slots[part->tensor], part->offset_bytes);
    if (tensor->lender == SPW_LENDER_MEMORY)
        return (struct spw_place){SPW_TIER_CALLER, SPW_SEGMENT_LENT,
                                  tensor->lent_address + part->offset_bytes};
    if (tensor->lender == SPW_LENDER_FILE && !is_hosted)
        home.segment = SPW_SEGMENT_LENT;

    uint64_t *end = &schedule->segment_bytes[home.tier][home.segment];
    home.offset = *end;
    *end += spw_align_up(part->size_bytes, is_hosted ? seating->granule_bytes : SPW_SECTOR_BYTES);
    return home;
}

static int add_home(struct spw_schedule *schedule, const struct spw_part *part,
                    struct spw_place place)
{
    if (part->offset_bytes) {
        struct spw_piece *last = &schedule->homes.items[schedule->homes.count - 1];

        if (spw_same_place(spw_place_after(last->place, last->size_bytes), place)) {
            last->size_bytes += part->size_bytes;
            return 0;
        }
    }
    return SPW_ARRAY_PUSH(&schedule->homes,
                          (struct spw_piece){part->offset_bytes, part->size_bytes, place});
}

int spw_list_homes(const struct spw_seating *seating, const struct spw_moves *moves,
                   uint64_t host_bytes, enum spw_preference preference,
                   struct spw_schedule *schedule)
{
    const struct spw_brief *brief = seating->brief;
    bool *is_hosted = spw_allocate(brief->parts.count, sizeof *is_hosted);
    int status =
        is_hosted ? choose_hosted(seating, moves, host_bytes, preference, is_hosted) : -ENOMEM;

    for (uint32_t tensor = 0; !status && tensor < brief->graph->tensors.count; tensor++) {
        for (uint32_t i = brief->first_parts[tensor];
             !status && spw_graph_has_home(brief->graph, tensor) &&
             i < brief->first_parts[tensor + 1];
             i++)
            status = add_home(schedule, &brief->parts.items[i],
                              take_home(seating, &brief->parts.items[i], is_hosted[i], schedule));
        schedule->first_homes[tensor + 1] = (uint32_t)schedule->homes.count;
    }
    free(is_hosted);
    return status;
}
