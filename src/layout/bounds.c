#include "layout/bounds.h"

#include <stdlib.h>
#include <string.h>

static uint64_t declared_peak(const struct spw_problem *problem, const struct spw_buffers *buffers,
                              uint64_t *changes)
{
    uint64_t live_bytes = 0, peak_bytes = 0;

    for (size_t i = 0; i < buffers->holdings.count; i++) {
        const struct spw_holding *holding = &buffers->holdings.items[i];

        changes[problem->pieces[i].first] += holding->to_bytes - holding->from_bytes;
        changes[problem->pieces[i].end] -= holding->to_bytes - holding->from_bytes;
    }
    for (uint32_t section = 0; section < problem->section_count; section++) {
        live_bytes += changes[section];
        peak_bytes = spw_max(peak_bytes, live_bytes);
    }
    return peak_bytes;
}

/* Whether each of the fullest sections has a piece that ends in at least this much padding. */
static bool peaks_have_padding(const struct spw_problem *problem, uint64_t fullest_bytes,
                               uint64_t padding_bytes, uint64_t *changes)
{
    uint64_t padded_count = 0;

    memset(changes, 0, (problem->section_count + 1) * sizeof *changes);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];
        const struct spw_piece *piece = &problem->pieces[item->first_piece];

        for (uint32_t left = item->piece_count; left; left--, piece++) {
            changes[piece->first] += piece->to_bytes >= item->size_bytes + padding_bytes;
            changes[piece->end] -= piece->to_bytes >= item->size_bytes + padding_bytes;
        }
    }
    for (uint32_t section = 0; section < problem->section_count; section++) {
        padded_count += changes[section];
        if (!padded_count && problem->live_bytes[section] == fullest_bytes)
            return false;
    }
    return true;
}

/* Only the piece on top of a section needs no padding, so the most padded one belongs there. */
static uint64_t padded_peak(const struct spw_problem *problem, uint64_t fullest_bytes,
                            uint64_t *changes)
{
    uint64_t saved_bytes = 0, most_bytes = problem->grain_bytes - 1;

    while (saved_bytes < most_bytes) {
        uint64_t middle = most_bytes - (most_bytes - saved_bytes) / 2;

        if (peaks_have_padding(problem, fullest_bytes, middle, changes))
            saved_bytes = middle;
        else
            most_bytes = middle - 1;
    }
    return fullest_bytes - saved_bytes;
}

int spw_find_bounds(const struct spw_problem *problem, const struct spw_buffers *buffers,
                    struct spw_bounds *bounds)
{
    uint64_t fullest_bytes = 0;

    for (uint32_t section = 0; section < problem->section_count; section++)
        fullest_bytes = spw_max(fullest_bytes, problem->live_bytes[section]);
    *bounds = (struct spw_bounds){fullest_bytes, fullest_bytes};

    if (problem->grain_bytes > 1) {
        uint64_t *changes = spw_allocate(problem->section_count + 1, sizeof *changes);

        if (!changes)
            return -ENOMEM;
        bounds->peak_bytes = declared_peak(problem, buffers, changes);
        bounds->least_bytes = padded_peak(problem, fullest_bytes, changes);
        free(changes);
    }
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];
        uint64_t offset = item->offset_kind == SPW_OFFSET_FIXED ? item->offset_bytes : 0;

        bounds->least_bytes = spw_max(bounds->least_bytes, offset + item->size_bytes);
    }
    return 0;
}
