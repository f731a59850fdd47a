#include "plan/usher.h"

#include <math.h>
#include <stdlib.h>

#include "base/sort.h"

#define UNSEATED UINT64_MAX

/* Overlap with rivals, or how fast it grows with the offset. Forbidden bytes count first. */
struct overlap {
    double forbidden, weighted;
};

struct usher {
    const struct spw_stays *stays;
    uint64_t window_bytes;
    uint64_t *offsets;       /* by stay */
    uint32_t *grudges;       /* by rival: how often the two overlapped where that is forbidden */
    struct spw_keyed *edges; /* of the seated rivals: twice its number, and 1 more for its end */
};

static bool is_less(struct overlap a, struct overlap b)
{
    return fabs(a.forbidden - b.forbidden) > 0.5 ? a.forbidden < b.forbidden
                                                 : a.weighted + 0.5 < b.weighted;
}

static size_t list_edges(struct usher *usher, const struct spw_stay *stay)
{
    size_t count = 0;

    for (uint32_t i = stay->first_rival; i < stay->first_rival + stay->rival_count; i++) {
        uint32_t rival = usher->stays->rivals.items[i].stay;
        uint64_t offset = usher->offsets[rival];

        if (offset == UNSEATED)
            continue;
        usher->edges[count++] = (struct spw_keyed){offset, 2 * i};
        usher->edges[count++] =
            (struct spw_keyed){offset + usher->stays->list.items[rival].size_bytes, 2 * i + 1};
    }
    spw_sort(usher->edges, count);
    return count;
}

static void pass_edge(const struct usher *usher, struct spw_keyed edge, double sign,
                      struct overlap *slope)
{
    uint32_t rival = edge.index / 2, weight = usher->stays->rivals.items[rival].weight;

    sign *= (edge.index % 2 ? -1 : 1) * (1.0 + usher->grudges[rival]);
    if (weight == SPW_FORBIDDEN)
        slope->forbidden += sign;
    else
        slope->weighted += sign * weight;
}

/*
 * Slides the stay up through the window. Its overlap is least where one of its ends meets an edge.
 */
static uint64_t find_best_offset(struct usher *usher, const struct spw_stay *stay)
{
    size_t count = list_edges(usher, stay), behind = 0, ahead = 0;
    struct overlap overlap = {0}, slope = {0}, least = {INFINITY, 0};
    uint64_t best = 0;

    for (uint64_t end = 0;;) {
        uint64_t next = end < stay->size_bytes ? stay->size_bytes : usher->window_bytes;

        for (; ahead < count && usher->edges[ahead].key == end; ahead++)
            pass_edge(usher, usher->edges[ahead], 1, &slope);
        for (; behind < count && usher->edges[behind].key + stay->size_bytes == end; behind++)
            pass_edge(usher, usher->edges[behind], -1, &slope);
        if (end >= stay->size_bytes && is_less(overlap, least)) {
            least = overlap;
            best = end - stay->size_bytes;
        }
        if (end == usher->window_bytes || !is_less((struct overlap){0}, least))
            return best;
        if (ahead < count)
            next = spw_min(next, usher->edges[ahead].key);
        if (behind < count)
            next = spw_min(next, usher->edges[behind].key + stay->size_bytes);
        overlap.forbidden += slope.forbidden * (double)(next - end);
        overlap.weighted += slope.weighted * (double)(next - end);
        end = next;
    }
}

static bool overlaps(struct usher *usher, uint32_t index)
{
    const struct spw_stay *stays = usher->stays->list.items, *stay = &stays[index];
    uint64_t offset = usher->offsets[index];
    bool found = false;

    for (uint32_t i = stay->first_rival; i < stay->first_rival + stay->rival_count; i++) {
        uint32_t rival = usher->stays->rivals.items[i].stay;

        if (usher->offsets[rival] < offset + stay->size_bytes &&
            offset < usher->offsets[rival] + stays[rival].size_bytes) {
            usher->grudges[i] += usher->stays->rivals.items[i].weight == SPW_FORBIDDEN;
            found = true;
        }
    }
    return found;
}

static void seat_stays(struct usher *usher, struct spw_manner manner, struct spw_random *random,
                       struct spw_keyed *order)
{
    const struct spw_stay *stays = usher->stays->list.items;
    size_t count = usher->stays->list.count;

    for (uint32_t i = 0; i < count; i++) {
        double rank = log((double)stays[i].size_bytes) +
                      manner.length_power * log(stays[i].end_ns - stays[i].start_ns) +
                      manner.noise * spw_random_share(random);

        order[i] = (struct spw_keyed){(uint64_t)((1000 - rank) * 1e6), i};
        usher->offsets[i] = UNSEATED;
    }
    spw_sort(order, count);
    for (uint32_t round = 0; round <= manner.rounds; round++)
        for (size_t i = 0; i < count; i++)
            if (!round || overlaps(usher, order[i].index))
                usher->offsets[order[i].index] = find_best_offset(usher, &stays[order[i].index]);
}

/* Pushes the step's tensors apart, where they still overlap. */
static void separate(struct spw_seating *seating, const struct spw_graph_step *step,
                     struct spw_keyed *order)
{
    const struct spw_use *uses = seating->brief->graph->uses.items;
    uint64_t edge = 0;
    size_t count = 0;

    for (uint32_t use = step->first_use; use < step->first_use + step->use_count; use++)
        if (spw_use_swaps(seating, use))
            order[count++] = (struct spw_keyed){
                2 * seating->seats[use] + spw_seat_bytes(seating, uses[use].tensor), use};
    spw_sort(order, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t *seat = &seating->seats[order[i].index];

        *seat = spw_max(*seat, edge);
        edge = *seat + spw_seat_bytes(seating, uses[order[i].index].tensor);
    }
    for (edge = seating->window_bytes; count--;) {
        uint64_t *seat = &seating->seats[order[count].index];

        edge = *seat =
            spw_min(*seat, edge - spw_seat_bytes(seating, uses[order[count].index].tensor));
    }
}

int spw_usher(struct spw_seating *seating, const struct spw_stays *stays, struct spw_manner manner,
              struct spw_random *random)
{
    const struct spw_brief *brief = seating->brief;
    struct spw_keyed *order = spw_sortable(brief->graph->uses.count);
    struct usher usher = {
        .stays = stays,
        .window_bytes = seating->window_bytes,
        .offsets = spw_allocate(stays->list.count, sizeof *usher.offsets),
        .grudges = spw_allocate(stays->rivals.capacity, sizeof *usher.grudges),
        .edges = spw_sortable(4 * stays->list.count),
    };
    int status = order && usher.offsets && usher.grudges && usher.edges ? 0 : -ENOMEM;

    if (!status)
        seat_stays(&usher, manner, random, order);
    for (size_t i = 0; !status && i < stays->list.count; i++)
        for (uint32_t j = 0, use = stays->list.items[i].first_use;
             j < stays->list.items[i].use_count; j++, use = brief->gaps[use].next)
            seating->seats[use] = usher.offsets[i];
    for (size_t step = 0; !status && step < brief->graph->steps.count; step++)
        separate(seating, &brief->graph->steps.items[step], order);
    free(usher.edges);
    free(usher.grudges);
    free(usher.offsets);
    free(order);
    return status;
}
