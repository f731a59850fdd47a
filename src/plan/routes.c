#include "plan/routes.h"

#include <stdlib.h>

#include "plan/shelf.h"
#include "plan/spills.h"

/*
 * Stores go to the shelf. When that is full, the part that is needed last goes on to the disk
 * (Belady, 1966). That is decided late but happens early, since the write waits for nothing but
 * the part's arrival. Likewise a read takes the berths that have been vacant longest.
 */

struct lodging {
    struct spw_node node;     /* keyed by its next load, while it could be evicted */
    struct spw_berth *berths; /* in the order of its bytes; NULL unless it is on the shelf */
    bool is_stored;           /* so an input is no longer as the caller has it */
    bool is_on_disk;
    uint32_t spill;
    uint32_t stored_op;
    uint64_t shelved_ns, on_disk_ns;
};

struct router {
    const struct spw_brief *brief;
    const struct spw_machine *machine;
    struct spw_schedule *schedule;
    struct spw_routing routing;
    uint64_t granule_bytes;
    struct spw_shelf shelf;
    struct spw_tree evictable;
    struct lodging *lodgings; /* by part */
    SPW_ARRAY(struct spw_spill) spills;
    /* Rough clocks. They steer choices; only the dependencies make a schedule right. */
    uint64_t now_ns, link_free_ns[SPW_LINKS];
    uint64_t *ended_ns; /* by the number of steps that have run */
};

/* Until the spills are laid out, an offset in the disk's frame segment is a spill's number. */
static bool is_spill(struct spw_place place)
{
    return place.tier == SPW_TIER_DISK && place.segment == SPW_SEGMENT_FRAME;
}

static const struct spw_part *part_of(const struct router *router, uint32_t part)
{
    return &router->brief->parts.items[part];
}

static bool has_home(const struct router *router, uint32_t part)
{
    return spw_graph_has_home(router->brief->graph, part_of(router, part)->tensor);
}

/* Where the part is when it is neither in the compute tier nor on the shelf. */
static struct spw_place resting_place(const struct router *router, uint32_t index)
{
    const struct spw_part *part = part_of(router, index);

    if (has_home(router, index))
        return spw_schedule_home(router->schedule, part->tensor, part->offset_bytes).place;
    if (!router->lodgings[index].is_stored)
        return (struct spw_place){SPW_TIER_CALLER, SPW_SEGMENT_FRAME, part->offset_bytes};
    return (struct spw_place){SPW_TIER_DISK, SPW_SEGMENT_FRAME, router->lodgings[index].spill};
}

/* Has the part cross a link no sooner than `ready_ns`, and returns when it is across. */
static uint64_t cross(struct router *router, enum spw_link link, uint32_t part, uint64_t ready_ns)
{
    bool shares = link == SPW_LINK_DISK_WRITE && router->machine->is_half_duplex;
    uint64_t *free_ns = &router->link_free_ns[shares ? SPW_LINK_DISK_READ : link];

    return *free_ns = spw_max(*free_ns, ready_ns) +
                      spw_link_time_ns(router->machine, link, part_of(router, part)->size_bytes);
}

static int add_copy(struct router *router, struct spw_op copy)
{
    struct spw_place disk = is_spill(copy.from) ? copy.from : copy.to;

    copy.step = SPW_NONE;
    copy.turn = (uint32_t)router->schedule->ops.count;
    if (is_spill(disk))
        router->spills.items[disk.offset].last = copy.turn;
    return SPW_ARRAY_PUSH(&router->schedule->ops, copy);
}

static struct spw_op copy_of_part(const struct spw_part *part, struct spw_place from,
                                  struct spw_place to)
{
    return (struct spw_op){SPW_NONE,         part->tensor, part->offset_bytes,
                           part->size_bytes, from,         .to = to};
}

/* Copies a part between its berths and `other`. */
static int copy_berths(struct router *router, uint32_t index, struct spw_place other, bool to_shelf)
{
    struct spw_part rest = *part_of(router, index);
    int status = 0;

    for (const struct spw_berth *berth = router->lodgings[index].berths; !status && berth;
         berth = berth->next) {
        struct spw_place shelved = {SPW_TIER_HOST, SPW_SEGMENT_FRAME, berth->offset};
        struct spw_part piece = rest;

        piece.size_bytes = spw_min(berth->size_bytes, rest.size_bytes);
        status = add_copy(router, to_shelf ? copy_of_part(&piece, other, shelved)
                                           : copy_of_part(&piece, shelved, other));
        other.offset += is_spill(other) ? 0 : piece.size_bytes;
        rest.offset_bytes += piece.size_bytes;
        rest.size_bytes -= piece.size_bytes;
    }
    return status;
}

static void release(struct router *router, struct lodging *lodging, uint64_t vacant_ns)
{
    for (struct spw_berth *berth; (berth = lodging->berths);) {
        lodging->berths = berth->next;
        spw_shelf_give(&router->shelf, berth, spw_max(vacant_ns, berth->vacant_ns));
    }
}

/* Finds the part a place on the disk, from when the write could start, or if tight must. */
static int open_spill(struct router *router, uint32_t part)
{
    struct lodging *lodging = &router->lodgings[part];
    uint64_t size_bytes = spw_align_up(part_of(router, part)->size_bytes, SPW_SECTOR_BYTES);
    uint32_t first_op =
        router->routing.is_tight ? (uint32_t)router->schedule->ops.count : lodging->stored_op;

    lodging->is_on_disk = true;
    if (has_home(router, part))
        return 0;
    lodging->spill = (uint32_t)router->spills.count;
    return SPW_ARRAY_PUSH(&router->spills,
                          (struct spw_spill){first_op,
                                             .start_bytes = part_of(router, part)->offset_bytes,
                                             .size_bytes = size_bytes});
}

static int write_out(struct router *router, uint32_t part)
{
    struct lodging *lodging = &router->lodgings[part];
    int status = open_spill(router, part);

    lodging->on_disk_ns = cross(router, SPW_LINK_DISK_WRITE, part, lodging->shelved_ns);
    return status ? status : copy_berths(router, part, resting_place(router, part), false);
}

/* Frees the berths of a part that is needed after move `needed`. Returns 1 if there is none. */
static int evict(struct router *router, uint32_t needed)
{
    struct spw_node *node = spw_tree_last(&router->evictable);
    if (!node || node->key <= needed)
        return 1;

    struct lodging *lodging = SPW_CONTAINER(node, struct lodging, node);
    int status = lodging->is_on_disk ? 0 : write_out(router, (uint32_t)node->tie);
    spw_tree_remove(&router->evictable, node);
    release(router, lodging, spw_max(lodging->shelved_ns, lodging->on_disk_ns));
    return status;
}

/* Gives the part berths, and says when they are vacant. Returns 1 if it cannot. */
static int shelve(struct router *router, uint32_t part, uint32_t needed, uint64_t *ready_ns)
{
    struct lodging *lodging = &router->lodgings[part];
    struct spw_berth **end = &lodging->berths;
    uint64_t left_bytes = spw_align_up(part_of(router, part)->size_bytes, router->granule_bytes);
    uint64_t vacant_ns = *ready_ns;
    int status = left_bytes > router->routing.shelf_bytes;

    while (!status && left_bytes) {
        status = spw_shelf_take(&router->shelf, left_bytes, *ready_ns, end);
        if (*end) {
            left_bytes -= (*end)->size_bytes;
            vacant_ns = spw_max(vacant_ns, (*end)->vacant_ns);
            end = &(*end)->next;
            *end = NULL;
        } else if (!status) {
            status = evict(router, needed);
        }
    }
    if (status)
        release(router, lodging, 0);
    else
        *ready_ns = vacant_ns;
    return status;
}

/* After a move: the part stays on the shelf if it is to be loaded again. */
static void keep_or_release(struct router *router, const struct spw_move *move, uint64_t done_ns)
{
    struct lodging *lodging = &router->lodgings[move->subject];
    bool goes_first = lodging->is_on_disk && router->routing.spares_disk;

    lodging->shelved_ns = done_ns;
    if (move->next_load == SPW_NONE)
        release(router, lodging, spw_max(done_ns, lodging->on_disk_ns));
    else if (lodging->is_on_disk || router->machine->has_tier[SPW_TIER_DISK])
        spw_tree_insert(&router->evictable, &lodging->node,
                        move->next_load + (goes_first ? UINT64_C(1) << 32 : 0), move->subject);
}

static struct spw_place seat_of(const struct router *router, const struct spw_move *move)
{
    return (struct spw_place){router->machine->compute_tier, SPW_SEGMENT_FRAME, move->offset};
}

static int copy_directly(struct router *router, uint32_t part, struct spw_place from,
                         struct spw_place to, uint64_t ready_ns)
{
    ready_ns = cross(router, spw_route_link(from.tier, to.tier), part, ready_ns);
    router->now_ns = spw_max(router->now_ns, ready_ns);
    return add_copy(router, copy_of_part(part_of(router, part), from, to));
}

static int route_store(struct router *router, const struct spw_move *move)
{
    uint32_t part = move->subject;
    struct lodging *lodging = &router->lodgings[part];
    uint64_t ready_ns = router->ended_ns[move->written];
    bool persists = has_home(router, part), is_buffered = router->routing.is_buffered;

    *lodging =
        (struct lodging){.is_stored = true,
                         .stored_op = persists ? 0 : router->schedule->step_ops[move->written - 1]};
    if (persists && resting_place(router, part).tier != SPW_TIER_DISK)
        return copy_directly(router, part, seat_of(router, move), resting_place(router, part),
                             ready_ns);

    int status = persists && !is_buffered
                     ? 1
                     : shelve(router, part, is_buffered ? 0 : move->next_load, &ready_ns);
    if (status == 1 && (persists || router->machine->has_tier[SPW_TIER_DISK])) {
        status = open_spill(router, part);
        return status ? status
                      : copy_directly(router, part, seat_of(router, move),
                                      resting_place(router, part), ready_ns);
    }
    if (status)
        return status;

    lodging->shelved_ns = cross(router, SPW_LINK_FROM_DEVICE, part, ready_ns);
    router->now_ns = spw_max(router->now_ns, lodging->shelved_ns);
    status = copy_berths(router, part, seat_of(router, move), true);
    if (!status && persists)
        status = write_out(router, part);
    keep_or_release(router, move, lodging->shelved_ns);
    return status;
}

/* Brings a part from the disk to the shelf. Returns 1 if it cannot. */
static int read_ahead(struct router *router, uint32_t part)
{
    struct lodging *lodging = &router->lodgings[part];
    uint64_t ready_ns = 0;
    int status = shelve(router, part, 0, &ready_ns);

    if (status)
        return status;
    lodging->is_on_disk = true;
    lodging->shelved_ns =
        cross(router, SPW_LINK_DISK_READ, part, spw_max(ready_ns, lodging->on_disk_ns));
    return copy_berths(router, part, resting_place(router, part), true);
}

static int route_load(struct router *router, const struct spw_move *move)
{
    uint32_t part = move->subject;
    struct lodging *lodging = &router->lodgings[part];
    struct spw_place source = resting_place(router, part);
    int status = 0;

    if (!lodging->berths)
        status = source.tier == SPW_TIER_DISK && router->routing.is_buffered
                     ? read_ahead(router, part)
                     : 1;
    else if (lodging->is_on_disk || router->machine->has_tier[SPW_TIER_DISK])
        spw_tree_remove(&router->evictable, &lodging->node);
    if (status)
        return status < 0 ? status : copy_directly(router, part, source, seat_of(router, move), 0);

    router->now_ns =
        spw_max(router->now_ns, cross(router, SPW_LINK_TO_DEVICE, part, lodging->shelved_ns));
    status = copy_berths(router, part, seat_of(router, move), false);
    keep_or_release(router, move, router->now_ns);
    return status;
}

static int route_step(struct router *router, uint32_t step)
{
    struct spw_schedule *schedule = router->schedule;
    uint32_t index = schedule->step_ops[step] = (uint32_t)schedule->ops.count;

    router->now_ns += spw_length_ns(router->brief, step);
    router->ended_ns[step + 1] = router->now_ns;
    return SPW_ARRAY_PUSH(&schedule->ops, (struct spw_op){step, SPW_NONE, .turn = index});
}

/* `first_ops` is scratch space, by move. */
static int route_moves(struct router *router, const struct spw_moves *moves, uint32_t *first_ops)
{
    struct spw_schedule *schedule = router->schedule;
    size_t count = moves->list.count;
    int status = 0;

    for (size_t i = 0; !status && i < count; i++) {
        const struct spw_move *move = &moves->list.items[i];

        first_ops[i] = (uint32_t)schedule->ops.count;
        status = move->kind == SPW_MOVE_STEP   ? route_step(router, move->subject)
                 : move->kind == SPW_MOVE_LOAD ? route_load(router, move)
                                               : route_store(router, move);
    }
    first_ops[count] = (uint32_t)schedule->ops.count;
    for (size_t i = count; !status && i-- && moves->list.items[i].due != SPW_NONE;)
        for (uint32_t op = first_ops[i]; op < first_ops[i + 1]; op++)
            schedule->ops.items[op].turn = first_ops[count] + first_ops[moves->list.items[i].due];

    for (size_t i = 0; !status && i < moves->primes.count; i++) {
        const struct spw_move *move = &moves->primes.items[i];

        status =
            SPW_ARRAY_PUSH(&schedule->primes, copy_of_part(part_of(router, move->subject),
                                                           resting_place(router, move->subject),
                                                           seat_of(router, move)));
    }
    return status;
}

static int lay_out_spills(struct router *router)
{
    struct spw_schedule *schedule = router->schedule;
    int status = spw_fit_spills(router->spills.items, router->spills.count,
                                &schedule->segment_bytes[SPW_TIER_DISK][SPW_SEGMENT_FRAME]);

    for (size_t i = 0; !status && i < schedule->ops.count; i++) {
        struct spw_op *op = &schedule->ops.items[i];
        struct spw_place *place = is_spill(op->from) ? &op->from : &op->to;

        if (is_spill(*place)) {
            const struct spw_spill *spill = &router->spills.items[place->offset];

            place->offset = spill->offset + op->offset_bytes - spill->start_bytes;
        }
    }
    return status;
}

int spw_route(const struct spw_seating *seating, const struct spw_moves *moves,
              struct spw_routing routing, struct spw_schedule *schedule)
{
    const struct spw_brief *brief = seating->brief;
    bool meets_disk = brief->machine->has_tier[SPW_TIER_DISK] || brief->has_lender;
    uint32_t *first_ops = spw_allocate(moves->list.count + 1, sizeof *first_ops);
    struct router router = {
        .brief = brief,
        .machine = brief->machine,
        .schedule = schedule,
        .routing = routing,
        .granule_bytes = meets_disk ? SPW_SECTOR_BYTES : seating->granule_bytes,
        .lodgings = spw_allocate(brief->parts.count, sizeof *router.lodgings),
        .ended_ns = spw_allocate(brief->graph->steps.count + 1, sizeof *router.ended_ns),
    };
    int status = first_ops && router.lodgings && router.ended_ns ? 0 : -ENOMEM;

    if (!status)
        status = spw_shelf_init(&router.shelf, routing.shelf_bytes, routing.is_tight);
    if (!status)
        status = route_moves(&router, moves, first_ops);
    if (!status)
        status = lay_out_spills(&router);
    schedule->segment_bytes[SPW_TIER_HOST][SPW_SEGMENT_FRAME] += router.shelf.height_bytes;
    spw_shelf_free(&router.shelf);
    free(router.spills.items);
    free(router.ended_ns);
    free(router.lodgings);
    free(first_ops);
    return status;
}
