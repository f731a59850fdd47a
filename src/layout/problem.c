#include "layout/problem.h"

#include <stdlib.h>

#include "base/sort.h"

/* Fills in the pieces, one for each holding, and leaves `births` sorted. */
static int cut_sections(struct spw_problem *problem, const struct spw_holding *holdings,
                        struct spw_keyed *births)
{
    uint32_t count = problem->piece_count, born = 0;
    struct spw_keyed *deaths = spw_sortable(count);

    if (!deaths)
        return -ENOMEM;
    for (uint32_t i = 0; i < count; i++) {
        births[i] = (struct spw_keyed){spw_signed_key(holdings[i].lower), i};
        deaths[i] = (struct spw_keyed){spw_signed_key(holdings[i].upper), i};
        problem->pieces[i].from_bytes = holdings[i].from_bytes;
        problem->pieces[i].to_bytes = holdings[i].to_bytes;
    }
    spw_sort(births, count);
    spw_sort(deaths, count);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t born_before = born;

        for (; born < count && births[born].key < deaths[i].key; born++)
            problem->pieces[births[born].index].first = problem->section_count;
        problem->section_count += born > born_before;
        problem->pieces[deaths[i].index].end = problem->section_count;
    }
    free(deaths);
    return 0;
}

static void list_items(struct spw_problem *problem, const struct spw_buffers *buffers,
                       const struct spw_keyed *births)
{
    const struct spw_holding *holdings = buffers->holdings.items;

    for (uint32_t i = 0; i < problem->piece_count; i++) {
        uint32_t piece = births[i].index, number = holdings[piece].buffer;
        const struct spw_buffer *buffer = &buffers->list.items[number];

        if (piece && holdings[piece - 1].buffer == number)
            continue;
        problem->items[problem->item_count++] = (struct spw_item){
            .first = problem->pieces[piece].first,
            .end = problem->pieces[piece + buffer->holding_count - 1].end,
            .first_piece = piece,
            .piece_count = buffer->holding_count,
            .size_bytes = buffer->size_bytes,
            .alignment_bytes = buffer->alignment_bytes,
            .fixed_offset =
                buffer->offset_kind == SPW_OFFSET_FIXED ? buffer->offset_bytes : SPW_NO_OFFSET,
            .buffer = number,
        };
    }
}

static int find_bounds(struct spw_problem *problem)
{
    uint64_t *live_bytes = spw_allocate(problem->section_count + 1, sizeof *live_bytes);

    problem->live_bytes = live_bytes;
    if (!live_bytes)
        return -ENOMEM;
    for (uint32_t i = 0; i < problem->piece_count; i++) {
        const struct spw_piece *piece = &problem->pieces[i];

        live_bytes[piece->first] += piece->to_bytes - piece->from_bytes;
        live_bytes[piece->end] -= piece->to_bytes - piece->from_bytes;
    }
    for (uint32_t section = 0; section < problem->section_count; section++) {
        problem->peak_bytes = spw_max(problem->peak_bytes, live_bytes[section]);
        live_bytes[section + 1] += live_bytes[section];
    }
    problem->least_bytes = problem->peak_bytes;
    return 0;
}

int spw_problem_init(struct spw_problem *problem, const struct spw_buffers *buffers)
{
    struct spw_keyed *births = spw_sortable(buffers->holdings.count);

    *problem = (struct spw_problem){
        .items = spw_allocate(buffers->list.count, sizeof *problem->items),
        .pieces = spw_allocate(buffers->holdings.count, sizeof *problem->pieces),
        .piece_count = (uint32_t)buffers->holdings.count,
    };
    int status = births && problem->items && problem->pieces
                     ? cut_sections(problem, buffers->holdings.items, births)
                     : -ENOMEM;
    if (!status)
        list_items(problem, buffers, births);
    free(births);
    return status ? status : find_bounds(problem);
}

void spw_problem_free(struct spw_problem *problem)
{
    free(problem->items);
    free(problem->pieces);
    free(problem->live_bytes);
}

uint64_t spw_problem_height(const struct spw_problem *problem, const uint64_t *offsets)
{
    uint64_t height_bytes = 0;

    for (uint32_t i = 0; i < problem->item_count; i++)
        height_bytes = spw_max(height_bytes, offsets[i] + problem->items[i].size_bytes);
    return height_bytes;
}
