#include "layout/skyline.h"

#include <stdlib.h>

enum { STEPS_PER_ITEM = 200, STEPS_PER_NODE = 8 };

#define NONE UINT32_MAX

/* Of the unplaced items under a node of a binary tree whose leaves are the items. */
struct summary {
    uint32_t latest_first, soonest_end, best_rank;
};

/* A level stretch of the skyline. */
struct ledge {
    uint32_t first, end;
    uint64_t height;
};

struct skyline {
    struct spw_occupancy *pinned;
    struct summary *tree;
    uint32_t leaf_count;
    uint32_t *first_leaf; /* for each section: those before it hold nothing that starts so late */
    /* A gap buffer. Ledges [0, left) step down to the valley, and [right, room) come after it. */
    struct ledge *ledges, valley;
    size_t left, right, room;
    size_t best_leaf;
    uint32_t best_rank;
    uint64_t visits;
};

static struct summary summarize(const struct summary *tree, size_t node)
{
    const struct summary *a = &tree[2 * node], *b = a + 1;

    return (struct summary){(uint32_t)spw_max(a->latest_first, b->latest_first),
                            (uint32_t)spw_min(a->soonest_end, b->soonest_end),
                            (uint32_t)spw_min(a->best_rank, b->best_rank)};
}

/* All have one rank, so the leftmost that fits wins, and only `soonest_end` has to be kept up. */
static void plant_by_birth(struct skyline *skyline, const struct spw_problem *problem)
{
    const struct spw_item *items = problem->items;

    for (uint32_t i = 0, section = 0; section <= problem->section_count; section++) {
        skyline->first_leaf[section] = i;
        for (; i < problem->item_count && items[i].first == section; i++)
            skyline->tree[skyline->leaf_count + i] = (struct summary){NONE, items[i].end, 0};
    }
}

static uint64_t spread_bits(uint64_t bits)
{
    bits = (bits | bits << 16) & UINT64_C(0x0000ffff0000ffff);
    bits = (bits | bits << 8) & UINT64_C(0x00ff00ff00ff00ff);
    bits = (bits | bits << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);
    bits = (bits | bits << 2) & UINT64_C(0x3333333333333333);
    return (bits | bits << 1) & UINT64_C(0x5555555555555555);
}

static uint64_t z_order(uint32_t first, uint32_t end)
{
    return spread_bits(first) << 1 | spread_bits(end);
}

/*
 * In Z-order a node's items are alike in both their ends, so that mostly all of them fit a valley
 * or none. By birth alone, the best of a node would often be a long one that does not.
 */
static int plant_by_lifetime(struct skyline *skyline, const struct spw_problem *problem,
                             const struct spw_keyed *order)
{
    struct spw_keyed *leaves = spw_sortable(problem->item_count);

    if (!leaves)
        return -ENOMEM;
    for (uint32_t rank = 0; rank < problem->item_count; rank++) {
        const struct spw_item *item = &problem->items[order[rank].index];

        leaves[order[rank].index] = (struct spw_keyed){z_order(item->first, item->end), rank};
    }
    spw_sort(leaves, problem->item_count);
    for (uint32_t i = 0, section = 0; section <= problem->section_count; section++) {
        for (; i < problem->item_count && leaves[i].key < z_order(section, section); i++) {
            const struct spw_item *item = &problem->items[order[leaves[i].index].index];

            skyline->tree[skyline->leaf_count + i] =
                (struct summary){item->first, item->end, leaves[i].index};
        }
        skyline->first_leaf[section] = i;
    }
    free(leaves);
    return 0;
}

static void uproot(struct skyline *skyline, size_t node)
{
    struct summary *tree = skyline->tree;

    tree[node] = (struct summary){0, NONE, NONE};
    while (node /= 2) {
        struct summary now = summarize(tree, node);

        if ((now.latest_first == tree[node].latest_first) &
            (now.soonest_end == tree[node].soonest_end) & (now.best_rank == tree[node].best_rank))
            break;
        tree[node] = now;
    }
}

static bool is_promising(const struct skyline *skyline, size_t node)
{
    const struct summary *summary = &skyline->tree[node];

    return (summary->latest_first >= skyline->valley.first) &
           (summary->soonest_end <= skyline->valley.end) &
           (summary->best_rank < skyline->best_rank);
}

static void descend(struct skyline *skyline, size_t node)
{
    for (; is_promising(skyline, node); node ^= 1) {
        skyline->visits++;
        if (node >= skyline->leaf_count) {
            skyline->best_rank = skyline->tree[node].best_rank;
            skyline->best_leaf = node;
            return;
        }
        node =
            2 * node + (skyline->tree[2 * node + 1].best_rank < skyline->tree[2 * node].best_rank);
        if (is_promising(skyline, node))
            descend(skyline, node);
    }
}

/* The rank of the best item within the valley, or NONE. */
static uint32_t find_best(struct skyline *skyline)
{
    size_t left = skyline->leaf_count + skyline->first_leaf[skyline->valley.first];
    size_t right = skyline->leaf_count + skyline->first_leaf[skyline->valley.end];
    size_t later[32], later_count = 0;

    skyline->best_rank = NONE;
    for (; left < right && skyline->best_rank; left = (left + 1) / 2, right /= 2) {
        if (left % 2 && is_promising(skyline, left))
            descend(skyline, left);
        later[later_count] = right - 1;
        later_count += right % 2;
    }
    while (later_count--)
        if (is_promising(skyline, later[later_count]))
            descend(skyline, later[later_count]);
    return skyline->best_rank;
}

static uint64_t height_before(const struct skyline *skyline)
{
    return skyline->left ? skyline->ledges[skyline->left - 1].height : UINT64_MAX;
}

static uint64_t height_after(const struct skyline *skyline)
{
    return skyline->right < skyline->room ? skyline->ledges[skyline->right].height : UINT64_MAX;
}

/* Moves on from a changed ledge to the first one that is lower than both its neighbours. */
static void find_valley(struct skyline *skyline)
{
    struct ledge *valley = &skyline->valley;

    if (height_before(skyline) < valley->height) {
        skyline->ledges[--skyline->right] = *valley;
        *valley = skyline->ledges[--skyline->left];
    } else if (height_before(skyline) == valley->height) {
        valley->first = skyline->ledges[--skyline->left].first;
    }
    while (height_after(skyline) <= valley->height) {
        struct ledge next = skyline->ledges[skyline->right++];

        if (next.height == valley->height)
            next.first = valley->first;
        else
            skyline->ledges[skyline->left++] = *valley;
        *valley = next;
    }
}

static void build_on(struct skyline *skyline, const struct spw_item *item, uint64_t top)
{
    struct ledge *valley = &skyline->valley, roof = {item->first, item->end, top};

    if (item->end < valley->end)
        skyline->ledges[--skyline->right] = (struct ledge){item->end, valley->end, valley->height};
    if (item->first == valley->first) {
        *valley = roof;
    } else {
        skyline->ledges[--skyline->right] = roof;
        valley->end = item->first;
    }
}

static int place(struct skyline *skyline, const struct spw_item *item, uint64_t *offset)
{
    if (skyline->pinned && *offset != SPW_NO_OFFSET)
        return 0;
    *offset = spw_align(skyline->valley.height, item->alignment_bytes);
    if (skyline->pinned && spw_occupancy_find(skyline->pinned, item, UINT64_MAX, offset))
        return -ENOMEM;
    build_on(skyline, item, *offset + item->size_bytes);
    return 0;
}

static int fill(struct skyline *skyline, const struct spw_problem *problem,
                const struct spw_keyed *order, uint64_t *offsets, struct spw_meter *meter)
{
    for (size_t node = skyline->leaf_count - 1; node; node--)
        skyline->tree[node] = summarize(skyline->tree, node);
    for (uint32_t left = problem->item_count; left; find_valley(skyline)) {
        uint32_t rank = find_best(skyline);

        if (rank == NONE) {
            skyline->valley.height = spw_min(height_before(skyline), height_after(skyline));
            continue;
        }
        uint32_t number =
            order ? order[rank].index : (uint32_t)skyline->best_leaf - skyline->leaf_count;
        if (place(skyline, &problem->items[number], &offsets[number]))
            return -ENOMEM;
        uproot(skyline, skyline->best_leaf);
        left--;

        meter->steps += STEPS_PER_ITEM + STEPS_PER_NODE * skyline->visits;
        skyline->visits = 0;
        if (spw_meter_interrupts(meter))
            return -EINTR;
    }
    return 0;
}

int spw_fill_skyline(const struct spw_problem *problem, const struct spw_keyed *order,
                     struct spw_occupancy *pinned, uint64_t *offsets, struct spw_meter *meter)
{
    struct skyline skyline = {
        .pinned = pinned,
        .tree = spw_allocate(2 * (size_t)problem->item_count, sizeof *skyline.tree),
        .leaf_count = problem->item_count,
        .first_leaf = spw_allocate(problem->section_count + 1, sizeof *skyline.first_leaf),
        .ledges = spw_allocate(problem->section_count, sizeof *skyline.ledges),
        .valley = {0, problem->section_count, 0},
        .right = problem->section_count,
        .room = problem->section_count,
    };
    int status = skyline.tree && skyline.first_leaf && skyline.ledges ? 0 : -ENOMEM;

    if (!status && order)
        status = plant_by_lifetime(&skyline, problem, order);
    else if (!status)
        plant_by_birth(&skyline, problem);
    if (!status)
        status = fill(&skyline, problem, order, offsets, meter);
    free(skyline.tree);
    free(skyline.first_leaf);
    free(skyline.ledges);
    return status;
}
