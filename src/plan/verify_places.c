/* Proves that everything lies where it may, whatever it holds at the time. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/sort.h"
#include "plan/verify_stages.h"

static int check_budget(const struct spw_schedule *schedule, const struct spw_machine *machine,
                        enum spw_tier tier)
{
    uint64_t unit = tier == SPW_TIER_DEVICE ? schedule->graph->alignment_bytes : SPW_SECTOR_BYTES;
    uint64_t left_bytes = machine->has_tier[tier] ? machine->budget_bytes[tier] : 0;

    for (enum spw_segment segment = 0; segment < SPW_SEGMENT_LENT; segment++) {
        uint64_t size_bytes = schedule->segment_bytes[tier][segment];
        uint64_t copies = segment == SPW_SEGMENT_SHARED ? 1 : machine->frame_count;

        if (size_bytes % unit)
            return spw_fail(-EFAULT, "a segment of %" PRIu64 " bytes misaligns the %s tier",
                            size_bytes, spw_tier_names[tier]);
        if (size_bytes > left_bytes / copies)
            return spw_fail(-EFAULT, "it is over the %s tier's budget of %" PRIu64 " bytes",
                            spw_tier_names[tier], machine->budget_bytes[tier]);
        left_bytes -= copies * size_bytes;
    }
    return 0;
}

static int reject(const struct spw_schedule *schedule, uint32_t tensor, struct spw_piece piece,
                  const char *fault)
{
    return spw_fail(
        -EFAULT, "%s, at %" PRIu64 " in the %s tier, %s",
        spw_label_bytes(schedule->graph, tensor, piece.offset_bytes, piece.size_bytes).text,
        piece.place.offset, spw_tier_names[spw_min(piece.place.tier, SPW_TIER_CALLER)], fault);
}

static bool is_whole_units(const struct spw_graph_tensor *tensor, struct spw_piece piece)
{
    return piece.size_bytes && piece.offset_bytes < tensor->size_bytes &&
           piece.offset_bytes % SPW_IO_UNIT_BYTES == 0 &&
           (piece.size_bytes == tensor->size_bytes - piece.offset_bytes ||
            (piece.size_bytes < tensor->size_bytes - piece.offset_bytes &&
             piece.size_bytes % SPW_IO_UNIT_BYTES == 0));
}

/* Whether the piece is in its segment, or else where the caller has it. */
static bool is_in_bounds(const struct spw_schedule *schedule, const struct spw_graph_tensor *tensor,
                         struct spw_piece piece)
{
    struct spw_place place = piece.place;

    if (place.tier > SPW_TIER_CALLER || place.segment >= SPW_SEGMENTS)
        return false;
    if (place.segment == SPW_SEGMENT_LENT && place.tier == SPW_TIER_DISK)
        return tensor->lender == SPW_LENDER_FILE;
    if (place.segment == SPW_SEGMENT_LENT)
        return tensor->lender == SPW_LENDER_MEMORY && place.tier != SPW_TIER_DEVICE &&
               place.offset == tensor->lent_address + piece.offset_bytes;
    if (place.tier == SPW_TIER_CALLER)
        return spw_is_input(place) && tensor->kind == SPW_TENSOR_INPUT &&
               place.offset == piece.offset_bytes;
    return piece.size_bytes <=
           spw_excess(schedule->segment_bytes[place.tier][place.segment], place.offset);
}

static int check_piece(const struct spw_schedule *schedule, uint32_t index, struct spw_piece piece)
{
    const struct spw_graph_tensor *tensor = &schedule->graph->tensors.items[index];

    if (tensor->storage != index || !is_whole_units(tensor, piece))
        return reject(schedule, index, piece, "are not whole units of a tensor with storage");
    if (!is_in_bounds(schedule, tensor, piece))
        return reject(schedule, index, piece, "are outside their segment");
    if (piece.place.tier == SPW_TIER_DISK && piece.place.offset % SPW_SECTOR_BYTES)
        return reject(schedule, index, piece, "do not start at a sector");
    return 0;
}

static int check_homes(const struct spw_schedule *schedule, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &schedule->graph->tensors.items[index];
    uint32_t first = schedule->first_homes[index], end = schedule->first_homes[index + 1];
    uint64_t covered_bytes = 0;

    for (uint32_t i = first; i < end && i < schedule->homes.count; i++) {
        struct spw_piece home = schedule->homes.items[i];
        int status = check_piece(schedule, index, home);

        if (status)
            return status;
        if (home.offset_bytes != covered_bytes)
            return reject(schedule, index, home, "do not follow on from the home before");
        if (home.place.segment != SPW_SEGMENT_LENT &&
            (home.place.segment != spw_home_segment(tensor->kind) ||
             (tensor->lender != SPW_LENDER_NONE && home.place.tier == SPW_TIER_DISK)))
            return reject(schedule, index, home, "are at home in the wrong segment");
        covered_bytes += home.size_bytes;
    }
    if (end > schedule->homes.count ||
        covered_bytes != (spw_graph_has_home(schedule->graph, index) ? tensor->size_bytes : 0))
        return spw_fail(
            -EFAULT, "the %s tensor '%s' has homes for %" PRIu64 " of its %" PRIu64 " bytes",
            spw_tensor_kind_names[tensor->kind], tensor->name, covered_bytes, tensor->size_bytes);
    return 0;
}

static uint32_t owner_of_home(const struct spw_schedule *schedule, uint32_t home)
{
    uint32_t tensor = 0;

    while (schedule->first_homes[tensor + 1] <= home)
        tensor++;
    return tensor;
}

/* What is lent is left out: const tensors may share it. */
static int check_homes_are_apart(const struct spw_schedule *schedule)
{
    uint32_t count = schedule->first_homes[schedule->graph->tensors.count];
    struct spw_keyed *sorted = spw_sortable(count);
    uint64_t ends[SPW_TIERS][SPW_SEGMENTS] = {0};
    int status = 0;

    if (!sorted)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = (struct spw_keyed){schedule->homes.items[i].place.offset, i};
    spw_sort(sorted, count);
    for (uint32_t i = 0; !status && i < count; i++) {
        struct spw_piece home = schedule->homes.items[sorted[i].index];

        if (home.place.segment == SPW_SEGMENT_LENT)
            continue;
        if (home.place.offset < ends[home.place.tier][home.place.segment])
            status = reject(schedule, owner_of_home(schedule, sorted[i].index), home,
                            "overlap another home");
        ends[home.place.tier][home.place.segment] = home.place.offset + home.size_bytes;
    }
    free(sorted);
    return status;
}

/* Checks a piece that an op touches. In a segment of homes it must be in its own. */
static int check_touch(const struct spw_schedule *schedule, uint32_t tensor, struct spw_piece piece)
{
    int status = check_piece(schedule, tensor, piece);

    if (status || !spw_is_home(piece.place))
        return status;
    if (!spw_graph_has_home(schedule->graph, tensor))
        return reject(schedule, tensor, piece, "are among the homes, but have none");
    for (uint64_t at = 0; at < piece.size_bytes;) {
        struct spw_piece home = spw_schedule_home(schedule, tensor, piece.offset_bytes + at);

        if (!spw_same_place(home.place, spw_place_after(piece.place, at)))
            return reject(schedule, tensor, piece, "are not in their own home");
        at += home.size_bytes;
    }
    return 0;
}

/* Checks where steps find a whole tensor. */
static int check_seat(const struct spw_schedule *schedule, const struct spw_machine *machine,
                      uint32_t index, struct spw_place place)
{
    const struct spw_graph_tensor *tensor = &schedule->graph->tensors.items[index];
    struct spw_piece piece = {0, tensor->size_bytes, place};
    bool stays = spw_stays_put(schedule, index);

    if (place.tier != machine->compute_tier)
        return reject(schedule, index, piece, "are not where steps compute");
    if (place.offset % spw_max(tensor->alignment_bytes, SPW_MIN_ALIGNMENT))
        return reject(schedule, index, piece, "are misaligned");
    if (stays && !spw_same_place(place, schedule->slots[index]))
        return reject(schedule, index, piece, "are not in their slot");
    if (spw_is_home(place) != (stays && spw_kind_persists(tensor->kind)))
        return reject(schedule, index, piece, "are in the wrong segment");
    if (!stays && tensor->residence == SPW_RESIDENCE_ALWAYS)
        return reject(schedule, index, piece, "swap, but must always reside there");
    return check_touch(schedule, index, piece);
}

static int check_tensor(const struct spw_schedule *schedule, const struct spw_machine *machine,
                        uint32_t index)
{
    const struct spw_graph_tensor *tensor = &schedule->graph->tensors.items[index];
    int status = check_homes(schedule, index);

    if (!status && spw_stays_put(schedule, index))
        return check_seat(schedule, machine, index, schedule->slots[index]);
    if (!status && tensor->residence == SPW_RESIDENCE_ALWAYS &&
        spw_graph_has_home(schedule->graph, index))
        return spw_fail(-EFAULT, "'%s' has no slot, but must always reside in one", tensor->name);
    return status;
}

/* Whether the mover has a link for it. The caller's memory is reached from the compute tier. */
static bool has_route(const struct spw_machine *machine, enum spw_tier from, enum spw_tier to)
{
    if (from == SPW_TIER_CALLER || to == SPW_TIER_CALLER)
        return from == machine->compute_tier || to == machine->compute_tier;
    return from != to;
}

static int check_copy(const struct spw_schedule *schedule, const struct spw_machine *machine,
                      const struct spw_op *op, bool is_prime)
{
    enum spw_tensor_kind kind = schedule->graph->tensors.items[op->tensor].kind;
    struct spw_piece from = {op->offset_bytes, op->size_bytes, op->from};
    struct spw_piece to = {op->offset_bytes, op->size_bytes, op->to};
    struct spw_piece hosted = op->from.tier == SPW_TIER_HOST ? from : to;
    int status = check_touch(schedule, op->tensor, from);

    if (status || (status = check_touch(schedule, op->tensor, to)))
        return status;
    if (!has_route(machine, op->from.tier, op->to.tier))
        return spw_fail(-EFAULT, "no link joins its two tiers");
    if (spw_is_input(op->to) || (kind == SPW_TENSOR_CONST && spw_is_home(op->to)))
        return reject(schedule, op->tensor, to, "may only be read");
    if (is_prime && (!spw_is_home(op->from) || spw_is_home(op->to)))
        return spw_fail(-EFAULT, "it is no copy from home");
    if (spw_stays_put(schedule, op->tensor) && !spw_is_input(op->from))
        return spw_fail(-EFAULT, "it moves a tensor that stays put");
    if (hosted.place.tier != SPW_TIER_HOST ||
        (op->from.tier != SPW_TIER_DISK && op->to.tier != SPW_TIER_DISK))
        return 0;
    /* A read fills its last sector, which in a home could be a neighbour's. */
    if (hosted.place.offset % SPW_SECTOR_BYTES ||
        (op->from.tier == SPW_TIER_DISK && spw_is_home(op->to) &&
         op->size_bytes % SPW_SECTOR_BYTES))
        return reject(schedule, op->tensor, hosted, "meet the disk, but are not whole sectors");
    return 0;
}

static int check_step(const struct spw_schedule *schedule, const struct spw_machine *machine,
                      const struct spw_graph_step *step)
{
    int status = 0;

    for (uint32_t i = step->first_use; !status && i < step->first_use + step->use_count; i++)
        status = check_seat(schedule, machine, schedule->graph->uses.items[i].tensor,
                            schedule->bindings[i]);
    return status;
}

int spw_verify_places(const struct spw_schedule *schedule, const struct spw_machine *machine)
{
    const struct spw_graph *graph = schedule->graph;
    int status = 0;

    for (enum spw_tier tier = 0; !status && tier < SPW_TIERS; tier++)
        status = check_budget(schedule, machine, tier);
    for (uint32_t i = 0; !status && i < graph->tensors.count; i++)
        status = check_tensor(schedule, machine, i);
    if (!status)
        status = check_homes_are_apart(schedule);
    for (size_t i = 0; !status && i < schedule->ops.count + schedule->primes.count; i++) {
        const struct spw_op *op = spw_op_or_prime(schedule, i);

        status = spw_op_is_copy(op) ? check_copy(schedule, machine, op, i >= schedule->ops.count)
                                    : check_step(schedule, machine, &graph->steps.items[op->step]);
        status = spw_blame_op(schedule, i, status);
    }
    return status;
}
