#include "layout/problem.h"

#include <stdlib.h>
#include <string.h>

#include "base/sort.h"

void spw_problem_find_traits(struct spw_problem *problem)
{
    uint64_t grain = 0, period = 1;

    problem->has_fixed = problem->has_hints = problem->has_gaps = problem->has_windows = false;
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];
        const struct spw_piece *piece = &problem->pieces[item->first_piece];

        if (period != item->alignment_bytes && !spw_lcm(period, item->alignment_bytes, &period))
            period = UINT64_MAX;
        problem->has_fixed |= item->offset_kind == SPW_OFFSET_FIXED;
        problem->has_hints |= item->offset_kind == SPW_OFFSET_HINT;
        problem->has_gaps |= item->piece_count > 1;
        for (uint32_t left = item->piece_count; left; left--, piece++) {
            if (grain != 1)
                grain = spw_gcd(spw_gcd(item->alignment_bytes, grain), piece->from_bytes);
            problem->has_windows |= piece->from_bytes || piece->to_bytes < item->size_bytes;
        }
    }
    problem->grain_bytes = spw_max(grain, 1);
    problem->period_bytes = period;
}

/* Makes a piece of each holding. */
static void cut_sections(struct spw_problem *problem, const struct spw_buffers *buffers,
                         struct spw_keyed *births, struct spw_keyed *deaths)
{
    uint32_t count = (uint32_t)buffers->holdings.count, born = 0;

    for (uint32_t i = 0; i < count; i++) {
        const struct spw_holding *holding = &buffers->holdings.items[i];

        births[i] = (struct spw_keyed){spw_signed_key(holding->lower), i};
        deaths[i] = (struct spw_keyed){spw_signed_key(holding->upper), i};
        problem->pieces[i].from_bytes = holding->from_bytes;
        problem->pieces[i].to_bytes = holding->to_bytes;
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
}

static void list_items(struct spw_problem *problem, const struct spw_buffers *buffers,
                       struct spw_keyed *order)
{
    uint32_t piece = 0;

    for (size_t i = 0; i < buffers->list.count; i++) {
        uint32_t count = buffers->list.items[i].holding_count;

        if (count)
            order[problem->item_count++] =
                (struct spw_keyed){(uint64_t)problem->pieces[piece].first << 32 |
                                       ~problem->pieces[piece + count - 1].end,
                                   piece};
        piece += count;
    }
    spw_sort(order, problem->item_count);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        uint32_t number = buffers->holdings.items[order[i].index].buffer;
        const struct spw_declared_buffer *buffer = &buffers->list.items[number];

        problem->items[i] = (struct spw_item){
            .first = (uint32_t)(order[i].key >> 32),
            .end = ~(uint32_t)order[i].key,
            .first_piece = order[i].index,
            .piece_count = buffer->holding_count,
            .buffer = number,
            .offset_kind = buffer->offset_kind,
            .size_bytes = buffer->size_bytes,
            .alignment_bytes = buffer->alignment_bytes,
            .offset_bytes = buffer->offset_bytes,
        };
    }
}

void spw_problem_round_and_sum(struct spw_problem *problem)
{
    uint64_t *live_bytes = problem->live_bytes;

    memset(live_bytes, 0, problem->section_count * sizeof *live_bytes);
    for (uint32_t i = 0; i < problem->item_count; i++) {
        struct spw_piece *piece = &problem->pieces[problem->items[i].first_piece];

        for (uint32_t left = problem->items[i].piece_count; left; left--, piece++) {
            piece->to_bytes = spw_align(piece->to_bytes, problem->grain_bytes);
            live_bytes[piece->first] += piece->to_bytes - piece->from_bytes;
            if (piece->end < problem->section_count)
                live_bytes[piece->end] -= piece->to_bytes - piece->from_bytes;
        }
    }
    for (uint32_t section = 1; section < problem->section_count; section++)
        live_bytes[section] += live_bytes[section - 1];
}

int spw_problem_init(struct spw_problem *problem, const struct spw_buffers *buffers)
{
    struct spw_keyed *births = spw_sortable(buffers->holdings.count);
    struct spw_keyed *deaths = spw_sortable(buffers->holdings.count);

    *problem = (struct spw_problem){
        .items = spw_allocate(buffers->list.count, sizeof *problem->items),
        .pieces = spw_allocate(buffers->holdings.count, sizeof *problem->pieces),
    };
    bool allocated = births && deaths && problem->items && problem->pieces;
    if (allocated) {
        cut_sections(problem, buffers, births, deaths);
        list_items(problem, buffers, births);
    }
    free(births);
    free(deaths);
    if (!allocated ||
        !(problem->live_bytes = spw_allocate(problem->section_count, sizeof(uint64_t))))
        return -ENOMEM;
    spw_problem_find_traits(problem);
    spw_problem_round_and_sum(problem);
    return 0;
}

void spw_problem_free(struct spw_problem *problem)
{
    free(problem->items);
    free(problem->pieces);
    free(problem->live_bytes);
}

uint32_t spw_problem_piece_count(const struct spw_problem *problem)
{
    uint32_t count = 0;

    for (uint32_t i = 0; i < problem->item_count; i++)
        count += problem->items[i].piece_count;
    return count;
}

static uint64_t height_of(const struct spw_problem *problem, const uint64_t *offsets)
{
    uint64_t height_bytes = 0;

    for (uint32_t i = 0; i < problem->item_count; i++)
        height_bytes = spw_max(height_bytes, offsets[i] + problem->items[i].size_bytes);
    return height_bytes;
}

uint64_t spw_problem_keep_lower(const struct spw_problem *problem, const uint64_t *offsets,
                                uint64_t *best_offsets, uint64_t *best_bytes)
{
    uint64_t height_bytes = height_of(problem, offsets);

    if (height_bytes < *best_bytes) {
        *best_bytes = height_bytes;
        memcpy(best_offsets, offsets, problem->item_count * sizeof *offsets);
    }
    return height_bytes;
}
