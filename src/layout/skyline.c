#include "layout/skyline.h"

#include <stdlib.h>

enum { STEPS_PER_ITEM = 120, STEPS_PER_NODE = 6 };

#define NONE UINT32_MAX

/* Of the unplaced items under a node of a binary tree whose leaves are the items. */
struct summary {
    uint32_t soonest_end, best_rank;
};

/* A level stretch of the skyline. */
struct ledge {
    uint32_t first, end;
    uint64_t height;
};

struct skyline {
    struct summary *tree;
    uint32_t leaf_count;
    uint32_t *first_item; /* that starts in each section or later */
    /* A gap buffer. Ledges [0, left) step down to the valley, and [right, room) come after it. */
    struct ledge *ledges, valley;
    size_t left, right, room;
    uint32_t best_rank;
    uint64_t visits;
};

static struct summary summarize(const struct summary *tree, size_t node)
{
    const struct summary *a = &tree[2 * node], *b = a + 1;

    return (struct summary){(uint32_t)spw_min(a->soonest_end, b->soonest_end),
                            (uint32_t)spw_min(a->best_rank, b->best_rank)};
}

static void plant(struct skyline *skyline, const struct spw_problem *problem,
                  const struct spw_keyed *order)
{
    struct summary *leaves = skyline->tree + skyline->leaf_count;

    for (uint32_t i = 0; i < problem->item_count; i++)
        leaves[i] = (struct summary){problem->items[i].end, i};
    for (uint32_t rank = 0; order && rank < problem->item_count; rank++)
        leaves[order[rank].index].best_rank = rank;
    for (size_t node = skyline->leaf_count - 1; node; node--)
        skyline->tree[node] = summarize(skyline->tree, node);

    for (uint32_t section = 0, item = 0; section <= problem->section_count; section++) {
        while (item < problem->item_count && problem->items[item].first < section)
            item++;
        skyline->first_item[section] = item;
    }
}

static void uproot(struct skyline *skyline, uint32_t item)
{
    struct summary *tree = skyline->tree;
    size_t node = skyline->leaf_count + item;

    tree[node] = (struct summary){NONE, NONE};
    while (node /= 2) {
        struct summary now = summarize(tree, node);

        if (now.soonest_end == tree[node].soonest_end && now.best_rank == tree[node].best_rank)
            break;
        tree[node] = now;
    }
}

static bool is_promising(const struct skyline *skyline, size_t node)
{
    return skyline->tree[node].soonest_end <= skyline->valley.end &&
           skyline->tree[node].best_rank < skyline->best_rank;
}

static void descend(struct skyline *skyline, size_t node)
{
    for (; is_promising(skyline, node); node ^= 1) {
        skyline->visits++;
        if (node >= skyline->leaf_count) {
            skyline->best_rank = skyline->tree[node].best_rank;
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
    size_t left = skyline->leaf_count + skyline->first_item[skyline->valley.first];
    size_t right = skyline->leaf_count + skyline->first_item[skyline->valley.end];
    size_t later[32], later_count = 0;

    skyline->best_rank = NONE;
    for (; left < right; left = (left + 1) / 2, right /= 2) {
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

static int fill(struct skyline *skyline, const struct spw_problem *problem,
                const struct spw_keyed *order, uint64_t *offsets, struct spw_meter *meter)
{
    for (uint32_t left = problem->item_count; left; find_valley(skyline)) {
        uint32_t rank = find_best(skyline);

        if (rank == NONE) {
            skyline->valley.height = spw_min(height_before(skyline), height_after(skyline));
            continue;
        }
        uint32_t number = order ? order[rank].index : rank;
        const struct spw_item *item = &problem->items[number];
        offsets[number] = spw_align(skyline->valley.height, item->alignment_bytes);
        build_on(skyline, item, offsets[number] + item->size_bytes);
        uproot(skyline, number);
        left--;

        meter->steps += STEPS_PER_ITEM + STEPS_PER_NODE * skyline->visits;
        skyline->visits = 0;
        if (spw_meter_interrupts(meter))
            return -EINTR;
    }
    return 0;
}

int spw_fill_skyline(const struct spw_problem *problem, const struct spw_keyed *order,
                     uint64_t *offsets, struct spw_meter *meter)
{
    struct skyline skyline = {
        .tree = spw_allocate(2 * (size_t)problem->item_count, sizeof *skyline.tree),
        .leaf_count = problem->item_count,
        .first_item = spw_allocate(problem->section_count + 1, sizeof *skyline.first_item),
        .ledges = spw_allocate(problem->section_count, sizeof *skyline.ledges),
        .valley = {0, problem->section_count, 0},
        .right = problem->section_count,
        .room = problem->section_count,
    };
    int status = -ENOMEM;

    if (skyline.tree && skyline.first_item && skyline.ledges) {
        plant(&skyline, problem, order);
        status = fill(&skyline, problem, order, offsets, meter);
    }
    free(skyline.tree);
    free(skyline.first_item);
    free(skyline.ledges);
    return status;
}
