/*
 * Each copy needs its bytes end to end, and nothing more. So the homes are cut wherever no copy
 * crosses, and each unit stays where it lies or else goes into a gap. State is left out, since it
 * is written anew in every iteration anyway.
 */
#include "replan/readdress.h"

#include <stdlib.h>
#include <string.h>

#include "base/sort.h"

struct readdressing {
    struct spw_schedule *schedule;
    struct spw_inventory *inventory;
    struct spw_stock *const *stocks;
    uint64_t deadline_ns;
    SPW_ARRAY(struct spw_piece) homes; /* the schedule's, cut into units */
    uint32_t *first_homes;
    struct spw_room *rooms; /* by home */
    struct spw_room frames;
    struct spw_floor floor; /* of the disk, as it will be */
};

static bool is_shared_on_disk(struct spw_place place)
{
    return place.tier == SPW_TIER_DISK && place.segment == SPW_SEGMENT_SHARED;
}

static struct spw_op *op_at(const struct spw_schedule *schedule, size_t index)
{
    return index < schedule->ops.count ? &schedule->ops.items[index]
                                       : &schedule->primes.items[index - schedule->ops.count];
}

static bool reads_shared_disk(const struct spw_op *op)
{
    return spw_op_is_copy(op) && is_shared_on_disk(op->from);
}

/* Orders units by tensor, then by offset. */
static uint64_t position_of(uint32_t tensor, uint64_t offset_bytes)
{
    return (uint64_t)tensor << 40 | spw_divide_up(offset_bytes, SPW_IO_UNIT_BYTES);
}

static int cut_at(struct readdressing *work, struct spw_piece *rest, uint64_t offset_bytes)
{
    struct spw_piece unit = {rest->offset_bytes, offset_bytes - rest->offset_bytes, rest->place};

    if (offset_bytes <= rest->offset_bytes || unit.size_bytes > rest->size_bytes)
        return 0;
    *rest = (struct spw_piece){offset_bytes, rest->size_bytes - unit.size_bytes,
                               spw_place_after(rest->place, unit.size_bytes)};
    return SPW_ARRAY_PUSH(&work->homes, unit);
}

/* Takes the copies that start within the home from the front of `[*next, end)`. */
static int cut_home(struct readdressing *work, uint32_t tensor, struct spw_piece rest,
                    const struct spw_keyed **next, const struct spw_keyed *end)
{
    uint64_t home_end = rest.offset_bytes + rest.size_bytes, crossed_end = 0;
    int status = 0;

    for (; !status && *next < end && (*next)->key < position_of(tensor, home_end); ++*next) {
        const struct spw_op *copy = op_at(work->schedule, (*next)->index);

        if (copy->offset_bytes >= crossed_end)
            status = cut_at(work, &rest, copy->offset_bytes);
        crossed_end = spw_max(crossed_end, copy->offset_bytes + copy->size_bytes);
    }
    return status ? status : cut_at(work, &rest, home_end);
}

static int cut_into_units(struct readdressing *work)
{
    const struct spw_schedule *schedule = work->schedule;
    size_t op_count = schedule->ops.count + schedule->primes.count, count = 0;
    struct spw_keyed *copies = spw_sortable(op_count);
    const struct spw_keyed *next = copies;
    int status = 0;

    if (!copies)
        return -ENOMEM;
    for (uint32_t i = 0; i < op_count; i++) {
        const struct spw_op *op = op_at(schedule, i);

        if (reads_shared_disk(op))
            copies[count++] = (struct spw_keyed){position_of(op->tensor, op->offset_bytes), i};
    }
    spw_sort(copies, count);
    for (uint32_t tensor = 0; !status && tensor < schedule->graph->tensors.count; tensor++) {
        for (uint32_t i = schedule->first_homes[tensor];
             !status && i < schedule->first_homes[tensor + 1]; i++)
            status = cut_home(work, tensor, schedule->homes.items[i], &next, copies + count);
        work->first_homes[tensor + 1] = (uint32_t)work->homes.count;
    }
    free(copies);
    return status;
}

static void keep_in_place(struct readdressing *work, const struct spw_stock *stock, uint32_t home)
{
    const struct spw_piece *unit = &work->homes.items[home];

    if (!stock || !is_shared_on_disk(unit->place))
        return;
    for (const struct spw_lot *lot = stock->lots; lot; lot = lot->next) {
        if (lot->site.start.tier != SPW_TIER_DISK || lot->site.is_lent ||
            !spw_site_has(lot->site, unit->offset_bytes) ||
            spw_site_end(lot->site) < unit->offset_bytes + unit->size_bytes)
            continue;
        spw_floor_take(
            &work->floor, &work->rooms[home],
            spw_site_stretch(spw_site_from(lot->site, unit->offset_bytes, unit->size_bytes)));
        return;
    }
}

static int take_gap(struct readdressing *work, struct spw_room *room, uint64_t size_bytes)
{
    size_bytes = spw_align_up(size_bytes, SPW_SECTOR_BYTES);
    while (size_bytes) {
        struct spw_stretch annex, gap = spw_floor_find(&work->floor, size_bytes, SPW_SECTOR_BYTES,
                                                       (struct spw_stretch){0});

        if (gap.size_bytes >= size_bytes) {
            spw_floor_take(&work->floor, room, (struct spw_stretch){gap.address, size_bytes});
            break;
        }
        int status = spw_inventory_grow(work->inventory, SPW_TIER_DISK, size_bytes,
                                        work->deadline_ns, &annex);
        if (!status)
            status = spw_floor_add_plot(&work->floor, annex);
        if (status)
            return status;
    }
    return 0;
}

static int lay_out(struct readdressing *work, uint64_t frames_bytes, bool keeps_places)
{
    spw_floor_free(&work->floor);
    memset(work->rooms, 0, work->homes.count * sizeof *work->rooms);

    int status = spw_estate_survey(work->inventory->estate, SPW_TIER_DISK, &work->floor);
    if (status)
        return status;
    for (uint32_t tensor = 0; keeps_places && tensor < work->schedule->graph->tensors.count;
         tensor++)
        for (uint32_t i = work->first_homes[tensor]; i < work->first_homes[tensor + 1]; i++)
            keep_in_place(work, work->stocks[tensor], i);

    status = take_gap(work, &work->frames, frames_bytes);
    for (size_t i = 0; !status && i < work->homes.count; i++)
        if (is_shared_on_disk(work->homes.items[i].place) && !work->rooms[i].size_bytes)
            status = take_gap(work, &work->rooms[i], work->homes.items[i].size_bytes);
    return status;
}

static void rewrite(struct readdressing *work)
{
    struct spw_schedule *schedule = work->schedule;
    uint64_t *end = &schedule->segment_bytes[SPW_TIER_DISK][SPW_SEGMENT_SHARED];

    *end = 0;
    for (size_t i = 0; i < work->homes.count; i++) {
        struct spw_stretch stretch = spw_room_stretch(&work->rooms[i]);

        if (stretch.size_bytes)
            work->homes.items[i].place.offset = stretch.address;
        *end = spw_max(*end, spw_stretch_end(stretch));
    }
    free(schedule->homes.items);
    schedule->homes.items = work->homes.items;
    schedule->homes.count = schedule->homes.capacity = work->homes.count;
    work->homes.items = NULL;
    memcpy(schedule->first_homes, work->first_homes,
           (schedule->graph->tensors.count + 1) * sizeof *work->first_homes);

    for (size_t i = 0; i < schedule->ops.count + schedule->primes.count; i++) {
        struct spw_op *op = op_at(schedule, i);

        if (reads_shared_disk(op))
            op->from = spw_schedule_home(schedule, op->tensor, op->offset_bytes).place;
    }
}

int spw_readdress(struct spw_schedule *schedule, uint32_t frame_count,
                  struct spw_inventory *inventory, struct spw_stock *const *stocks,
                  uint64_t deadline_ns, uint64_t *frames_address)
{
    struct readdressing work = {
        schedule, inventory, stocks, deadline_ns,
        .first_homes = spw_allocate(schedule->graph->tensors.count + 1, sizeof *work.first_homes)};
    uint64_t frames_bytes = spw_schedule_tier_bytes(schedule, SPW_TIER_DISK, frame_count) -
                            spw_schedule_tier_bytes(schedule, SPW_TIER_DISK, 0);
    int status = work.first_homes ? cut_into_units(&work) : -ENOMEM;

    if (!status && !(work.rooms = spw_allocate(work.homes.count, sizeof *work.rooms)))
        status = -ENOMEM;
    if (!status)
        status = lay_out(&work, frames_bytes, true);
    /* In a full disk, what stays may split the gaps too finely. */
    if (status && status != -ENOMEM && status != -ETIMEDOUT)
        status = lay_out(&work, frames_bytes, false);
    if (!status)
        rewrite(&work);
    *frames_address = spw_room_stretch(&work.frames).address;

    spw_floor_free(&work.floor);
    free(work.rooms);
    free(work.homes.items);
    free(work.first_homes);
    return status;
}
