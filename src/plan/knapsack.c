#include "plan/knapsack.h"

#include <stdlib.h>

#include "base/numbers.h"

enum { EXACTLY_PACKED_CLAIMS = 8 };

static int by_merit_then_time(const void *left, const void *right)
{
    const struct spw_claim *a = left, *b = right;

    if (a->merit != b->merit)
        return spw_compare(b->merit, a->merit);
    if (a->moment != b->moment)
        return spw_compare(a->moment, b->moment);
    return spw_compare(a->subject, b->subject);
}

static int by_largest(const void *left, const void *right)
{
    const struct spw_claim *a = left, *b = right;

    return a->cost_bytes != b->cost_bytes ? spw_compare(b->cost_bytes, a->cost_bytes)
                                          : spw_compare(a->subject, b->subject);
}

static void grant(struct spw_claim *claim, uint64_t *room_bytes)
{
    if (claim->is_granted || claim->cost_bytes > *room_bytes)
        return;
    *room_bytes -= claim->cost_bytes;
    claim->is_granted = true;
}

/*
 * Of equal claims, grants an even share all through the iteration. Were they taken from the front,
 * the link below would idle while those ran, and hold up the steps of all the rest.
 */
static void grant_evenly(struct spw_claim *claims, size_t count, uint64_t *room_bytes)
{
    uint64_t total_bytes = 0, seen_bytes = 0, start_bytes = *room_bytes;

    for (size_t i = 0; i < count; i++)
        total_bytes += claims[i].cost_bytes;
    double share = (double)start_bytes / (double)total_bytes;
    for (size_t i = 0; i < count; i++) {
        uint64_t taken_bytes = start_bytes - *room_bytes + claims[i].cost_bytes;

        seen_bytes += claims[i].cost_bytes;
        if ((double)taken_bytes <= share * (double)seen_bytes)
            grant(&claims[i], room_bytes);
    }
    for (size_t i = 0; i < count; i++)
        grant(&claims[i], room_bytes);
}

void spw_grant_by_merit(struct spw_claim *claims, size_t count, uint64_t room_bytes)
{
    qsort(claims, count, sizeof *claims, by_merit_then_time);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && claims[end].merit == claims[first].merit)
            end++;
        grant_evenly(&claims[first], end - first, &room_bytes);
    }
}

/* The room that is left once the claims are granted in order, but for those in `passed_over`. */
static uint64_t pack(const struct spw_claim *claims, size_t count, uint64_t passed_over,
                     uint64_t room_bytes)
{
    for (size_t i = 0; i < count; i++, passed_over >>= 1)
        if (!(passed_over & 1) && claims[i].cost_bytes <= room_bytes)
            room_bytes -= claims[i].cost_bytes;
    return room_bytes;
}

/* Tries every choice among the largest few, and fills up with the rest, largest first. */
void spw_grant_tightly(struct spw_claim *claims, size_t count, uint64_t room_bytes)
{
    uint64_t choices = UINT64_C(1) << spw_min(count, EXACTLY_PACKED_CLAIMS);
    uint64_t best = 0, least_left_bytes = UINT64_MAX;

    qsort(claims, count, sizeof *claims, by_largest);
    for (uint64_t choice = 0; choice < choices && least_left_bytes; choice++) {
        uint64_t left_bytes = pack(claims, count, choice, room_bytes);

        if (left_bytes < least_left_bytes) {
            least_left_bytes = left_bytes;
            best = choice;
        }
    }
    for (size_t i = 0; i < count; i++, best >>= 1)
        if (!(best & 1))
            grant(&claims[i], &room_bytes);
}

void spw_grant_largest(struct spw_claim *claims, size_t count, uint64_t room_bytes)
{
    size_t granted = 0;

    qsort(claims, count, sizeof *claims, by_largest);
    for (size_t i = 0; i < count && claims[i].cost_bytes <= room_bytes; i++) {
        room_bytes -= claims[i].cost_bytes;
        if (i + 1 == count || claims[i + 1].cost_bytes < claims[i].cost_bytes / 8 * 7)
            granted = i + 1;
    }
    for (size_t i = 0; i < granted; i++)
        claims[i].is_granted = true;
}
