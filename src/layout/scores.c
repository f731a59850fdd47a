#include "layout/scores.h"

#include <stdlib.h>

const struct spw_weights spw_safe_weights[] = {
    {.length = SPW_ONE, .size = SPW_ONE},
    {.length = SPW_ONE, .size = SPW_ONE, .crowding = 256 * SPW_ONE},
};

/* The binary logarithm in units of SPW_ONE, linear between powers of two. */
static uint64_t logarithm(uint64_t value)
{
    int zeros = __builtin_clzll(value);

    return (uint64_t)(63 - zeros) * SPW_ONE + ((value << zeros << 1) / (UINT64_MAX / SPW_ONE + 1));
}

static uint32_t fullest_section(const struct spw_problem *problem)
{
    uint32_t fullest = 0;

    for (uint32_t section = 1; section < problem->section_count; section++)
        if (problem->live_bytes[section] > problem->live_bytes[fullest])
            fullest = section;
    return fullest;
}

/* Sweeps backwards, with a stack of the sections that are fuller than all between them and now. */
static int add_crowding(const struct spw_problem *problem, uint32_t weight, uint32_t *scores)
{
    const uint64_t *live_bytes = problem->live_bytes;
    uint64_t unit_bytes = live_bytes[fullest_section(problem)] / weight + 1;
    uint32_t *records = spw_allocate(problem->section_count, sizeof *records);
    uint32_t depth = 0, now = problem->section_count;

    if (!records)
        return -ENOMEM;
    for (uint32_t i = problem->item_count; i--;) {
        const struct spw_item *item = &problem->items[i];

        for (; now > item->first; records[depth++] = --now)
            while (depth && live_bytes[records[depth - 1]] <= live_bytes[now - 1])
                depth--;
        uint32_t outside = 0, inside = depth - 1;
        while (outside < inside) {
            uint32_t middle = (outside + inside) / 2;

            if (records[middle] < item->end)
                inside = middle;
            else
                outside = middle + 1;
        }
        scores[i] += (uint32_t)(live_bytes[records[inside]] / unit_bytes);
    }
    free(records);
    return 0;
}

/*
 * Once the few items that bridge a narrow place are down, its two sides no longer affect each
 * other. So each step from a section to the next counts as the inverse square of what lives on.
 */
static int add_bridging(const struct spw_problem *problem, uint32_t weight, uint32_t *scores)
{
    uint64_t unit_bytes = problem->live_bytes[fullest_section(problem)] / (1 << 16) + 1;
    uint64_t *distances = spw_allocate(problem->section_count + 1, sizeof *distances);
    uint64_t bridging_bytes = 0;

    if (!distances)
        return -ENOMEM;
    for (uint32_t i = 0; i < problem->item_count; i++) {
        distances[problem->items[i].first + 1] += problem->items[i].size_bytes;
        distances[problem->items[i].end] -= problem->items[i].size_bytes;
    }
    for (uint32_t section = 1; section < problem->section_count; section++) {
        bridging_bytes += distances[section];
        uint64_t width = spw_min(bridging_bytes / unit_bytes, 1 << 16) + 64;
        distances[section] = distances[section - 1] + (UINT64_C(1) << 40) / (width * width);
    }
    for (uint32_t i = 0; i < problem->item_count; i++) {
        uint64_t length = distances[problem->items[i].end - 1] - distances[problem->items[i].first];

        scores[i] += (uint32_t)(weight * logarithm(length + 2) / SPW_ONE);
    }
    free(distances);
    return 0;
}

int spw_score_items(const struct spw_problem *problem, struct spw_weights weights,
                    struct spw_random *random, uint32_t *scores)
{
    for (uint32_t i = 0; i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];

        scores[i] = (uint32_t)((weights.length * logarithm(item->end - item->first) +
                                weights.size * logarithm(item->size_bytes)) /
                               SPW_ONE);
        if (weights.noise)
            scores[i] += spw_random_below(random, weights.noise);
    }
    if (weights.bridging && add_bridging(problem, weights.bridging, scores))
        return -ENOMEM;
    return weights.crowding ? add_crowding(problem, weights.crowding, scores) : 0;
}

uint32_t spw_find_crown(const struct spw_problem *problem)
{
    uint32_t fullest = fullest_section(problem), crown = problem->item_count;
    uint64_t most_bytes = 0;

    for (uint32_t i = 0; problem->grain_bytes > 1 && i < problem->item_count; i++) {
        const struct spw_item *item = &problem->items[i];
        uint64_t padding_bytes =
            spw_align(item->size_bytes, problem->grain_bytes) - item->size_bytes;

        if (item->first <= fullest && fullest < item->end && padding_bytes > most_bytes) {
            most_bytes = padding_bytes;
            crown = i;
        }
    }
    return crown;
}
