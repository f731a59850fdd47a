#include "layout/overload.h"

#include <stdlib.h>
#include <string.h>

enum { STEPS_PER_SCANNED = 2, STEPS_PER_SORTED = 25 };

struct sections {
    uint32_t first, end;
};

int spw_overload_init(struct spw_overload *overload, const struct spw_trail *trail)
{
    overload->below = spw_sortable(trail->piece_count);
    overload->above_bytes =
        spw_allocate(trail->problem->section_count + 1, sizeof *overload->above_bytes);
    return overload->below && overload->above_bytes ? 0 : -ENOMEM;
}

void spw_overload_free(struct spw_overload *overload)
{
    free(overload->below);
    free(overload->above_bytes);
}

static struct sections shared(struct sections sections, const struct spw_piece *piece)
{
    return (struct sections){(uint32_t)spw_max(sections.first, piece->first),
                             (uint32_t)spw_min(sections.end, piece->end)};
}

/* Lists the pieces that may start below `address`, and sums up the others. */
static size_t divide(struct spw_overload *overload, const struct spw_trail *trail,
                     struct sections tight, uint64_t address)
{
    uint64_t *bytes = overload->above_bytes, below_bytes = 0;
    size_t count = 0;

    for (uint32_t i = 0; i < trail->pending_count; i++) {
        const struct spw_pending *pending = &trail->pending[i];
        uint64_t start = spw_pending_address(trail, pending);

        overload->below[count] = (struct spw_keyed){start, i};
        count += (start < address) & (pending->piece.first < tight.end) &
                 (tight.first < pending->piece.end) & (overload->load < pending->load_count);
    }
    memset(&bytes[tight.first], 0, (tight.end - tight.first) * sizeof *bytes);
    for (size_t i = 0; i < count; i++) {
        const struct spw_pending *pending = &trail->pending[overload->below[i].index];
        struct sections own = shared(tight, &pending->piece);

        bytes[own.first] += spw_pending_size(pending);
        bytes[own.end] -= spw_pending_size(pending);
    }
    for (uint32_t section = tight.first; section < tight.end; section++) {
        below_bytes += bytes[section];
        bytes[section] = trail->loads[overload->load].bytes[section] - below_bytes;
    }
    trail->meter->steps += STEPS_PER_SCANNED * (trail->pending_count + tight.end - tight.first);
    return count;
}

/* Adds bytes that start at `address` or above, and sees whether that overloads a section. */
static bool overloads(struct spw_overload *overload, const struct spw_trail *trail,
                      struct sections sections, uint64_t address, uint64_t size_bytes)
{
    uint64_t room_bytes = trail->loads[overload->load].ceiling_bytes - address;
    uint64_t *bytes = overload->above_bytes;

    trail->meter->steps += sections.end - sections.first;
    for (uint32_t section = sections.first; section < sections.end; section++) {
        if ((bytes[section] += size_bytes) > room_bytes) {
            overload->section = section;
            overload->address = address;
            return true;
        }
    }
    return false;
}

static bool find_in_load(struct spw_overload *overload, const struct spw_trail *trail)
{
    const struct spw_load *load = &trail->loads[overload->load];
    struct sections tight = {trail->risen.first, trail->risen.end};
    uint64_t address = trail->risen.address, room_bytes = load->ceiling_bytes - address;

    while (tight.first < tight.end && load->bytes[tight.first] <= room_bytes)
        tight.first++;
    while (tight.first < tight.end && load->bytes[tight.end - 1] <= room_bytes)
        tight.end--;
    trail->meter->steps += spw_excess(trail->risen.end, trail->risen.first);
    if (tight.first >= tight.end)
        return false;

    size_t count = divide(overload, trail, tight, address);
    if (overloads(overload, trail, tight, address, 0))
        return true;
    spw_sort(overload->below, count);
    trail->meter->steps += STEPS_PER_SORTED * count;
    while (count--) {
        const struct spw_pending *pending = &trail->pending[overload->below[count].index];

        if (overloads(overload, trail, shared(tight, &pending->piece), overload->below[count].key,
                      spw_pending_size(pending)))
            return true;
    }
    return false;
}

bool spw_overload_find(struct spw_overload *overload, const struct spw_trail *trail)
{
    for (overload->load = 0; overload->load < trail->load_count; overload->load++)
        if (find_in_load(overload, trail))
            return true;
    return false;
}
