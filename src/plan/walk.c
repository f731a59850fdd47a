#include "plan/walk.h"

#include <stdlib.h>

#include "plan/window.h"

/* The least that a copy is taken to cost. */
#define LEAST_COPY_NS (5 * SPW_NS_PER_US)

/* How many places in the window to weigh, so that large programs plan in near-linear time. */
enum { STARTS_PER_WALK = 1 << 22, LEAST_STARTS = 32 };

struct tensor_state {
    struct spw_tile *tile; /* NULL when it is not in the window */
    bool arriving;         /* the tile is claimed for this step, and does not hold it yet */
    bool dirty;            /* there is no current copy below */
    uint64_t written_ns;
};

/* A use by the current step of a tensor that swaps. */
struct need {
    uint64_t size_bytes;
    uint32_t tensor;
    bool reads;
};

struct walk {
    struct spw_seating *seating;
    const struct spw_brief *brief;
    const struct spw_graph *graph;
    struct spw_window window;
    struct tensor_state *tensors;
    SPW_ARRAY(struct need) needs;
    enum spw_link load_link, store_link;
    /* Rough clocks. They steer choices; only the dependencies make a schedule right. */
    uint64_t now_ns, load_link_free_ns, store_link_free_ns, thrift_ns;
    uint32_t step;
};

static uint64_t copy_ns(const struct walk *walk, enum spw_link link, uint64_t size_bytes)
{
    return LEAST_COPY_NS + spw_link_time_ns(walk->brief->machine, link, size_bytes);
}

/* Frees a tile, storing its tensor first if nothing below holds those bytes. */
static void evict(struct walk *walk, struct spw_tile *tile)
{
    struct tensor_state *state = &walk->tensors[tile->tensor];

    state->tile = NULL;
    tile->tensor = SPW_NONE;
    tile->held = false;
    if (!state->dirty)
        return;
    state->dirty = false;
    walk->store_link_free_ns = spw_max(walk->store_link_free_ns, state->written_ns) +
                               copy_ns(walk, walk->store_link, tile->size_bytes);
    tile->vacant_ns = spw_max(tile->vacant_ns, walk->store_link_free_ns);
}

/* Finds one run for `count` needs and gives each its part. Returns 1 if there is no such run. */
static int claim_run(struct walk *walk, const struct need *needs, size_t count)
{
    struct spw_window_request request = {
        .ideal_now_ns = walk->brief->start_ns[walk->step],
        .thrift_ns = walk->thrift_ns,
        .starts = spw_max(LEAST_STARTS, STARTS_PER_WALK / walk->graph->uses.count)};

    for (size_t i = 0; i < count; i++) {
        request.size_bytes += needs[i].size_bytes;
        request.is_loaded |= needs[i].reads;
    }
    request.wanted_ns = walk->now_ns;
    if (request.is_loaded)
        request.wanted_ns =
            spw_max(walk->load_link_free_ns,
                    spw_excess(walk->now_ns, copy_ns(walk, walk->load_link, request.size_bytes)));
    struct spw_tile *first = spw_window_choose(&walk->window, &request), *tile = first;
    if (!first)
        return 1;

    int status = 0;
    for (uint64_t cleared = 0; cleared < request.size_bytes; tile = tile->next) {
        cleared += tile->size_bytes;
        if (tile->tensor != SPW_NONE)
            evict(walk, tile);
    }
    tile = first;
    for (size_t i = 0; !status && i < count; i++, tile = tile->next) {
        status = spw_window_claim(&walk->window, tile, needs[i].size_bytes);
        tile->tensor = needs[i].tensor;
        tile->held = true;
        walk->tensors[needs[i].tensor].tile = tile;
        walk->tensors[needs[i].tensor].arriving = true;
    }
    return status;
}

/* Holds the step's tensors that are in the window, and evicts those below `least_bytes`. */
static void hold_present(struct walk *walk, uint64_t least_bytes)
{
    for (size_t i = 0; i < walk->needs.count; i++) {
        struct tensor_state *state = &walk->tensors[walk->needs.items[i].tensor];

        if (!state->tile)
            continue;
        state->tile->held = true;
        if (state->arriving || state->tile->size_bytes < least_bytes)
            evict(walk, state->tile);
    }
}

/* Returns 1, and the size that found no room, if the held tensors are in the way. */
static int claim_missing(struct walk *walk, uint64_t *blocked_bytes)
{
    int status = 0;

    for (size_t i = 0; !status && i < walk->needs.count; i++) {
        *blocked_bytes = walk->needs.items[i].size_bytes;
        if (!walk->tensors[walk->needs.items[i].tensor].tile)
            status = claim_run(walk, &walk->needs.items[i], 1);
    }
    return status;
}

/*
 * Gives each of the step's tensors a tile. If those already present split the window too finely,
 * the small ones are moved out of the way, and failing that all are packed end to end.
 */
static int claim_needs(struct walk *walk)
{
    uint64_t least_bytes = 0, blocked_bytes = 0;

    for (int attempt = 0; attempt < 3; attempt++) {
        hold_present(walk, least_bytes);
        int status = claim_missing(walk, &blocked_bytes);
        if (status <= 0)
            return status;
        least_bytes = attempt ? blocked_bytes : blocked_bytes / 8;
    }
    hold_present(walk, UINT64_MAX);
    return claim_run(walk, walk->needs.items, walk->needs.count);
}

static int by_largest(const void *left, const void *right)
{
    const struct need *a = left, *b = right;

    return a->size_bytes != b->size_bytes ? spw_compare(b->size_bytes, a->size_bytes)
                                          : spw_compare(a->tensor, b->tensor);
}

static int list_needs(struct walk *walk, const struct spw_graph_step *step)
{
    walk->needs.count = 0;
    if (!SPW_ARRAY_RESERVE(&walk->needs, step->use_count + 1))
        return -ENOMEM;
    for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
        const struct spw_use *use = &walk->graph->uses.items[i];

        if (spw_use_swaps(walk->seating, i))
            walk->needs.items[walk->needs.count++] =
                (struct need){spw_seat_bytes(walk->seating, use->tensor), use->tensor, use->reads};
    }
    qsort(walk->needs.items, walk->needs.count, sizeof(struct need), by_largest);
    return 0;
}

/* Seats a use, and moves the clock on to when its tensor is ready. */
static void seat_use(struct walk *walk, uint32_t index)
{
    const struct spw_use *use = &walk->graph->uses.items[index];
    struct tensor_state *state = &walk->tensors[use->tensor];

    walk->seating->seats[index] = state->tile->offset;
    if (!state->arriving)
        return;
    state->arriving = false;
    walk->now_ns = spw_max(walk->now_ns, state->tile->vacant_ns);
    if (!use->reads)
        return;
    walk->load_link_free_ns = spw_max(walk->load_link_free_ns, state->tile->vacant_ns) +
                              copy_ns(walk, walk->load_link, state->tile->size_bytes);
    walk->now_ns = spw_max(walk->now_ns, walk->load_link_free_ns);
}

/* After the step: lets the tensor go if this iteration is done with it, or prices its eviction. */
static void release_use(struct walk *walk, uint32_t index)
{
    const struct spw_use *use = &walk->graph->uses.items[index];
    struct tensor_state *state = &walk->tensors[use->tensor];
    struct spw_tile *tile = state->tile;
    bool lives_on = spw_outlives_use(walk->brief, index);

    state->dirty = lives_on && (state->dirty || use->writes);
    if (use->writes)
        state->written_ns = walk->now_ns;
    tile->held = false;
    tile->vacant_ns = walk->now_ns;
    if (!lives_on || walk->brief->gaps[index].next <= index || walk->seating->leaves[index]) {
        evict(walk, tile);
        return;
    }
    uint64_t store_ns = state->dirty ? copy_ns(walk, walk->store_link, tile->size_bytes) : 0;
    tile->vacant_ns = spw_max(walk->now_ns, state->written_ns + store_ns);
    tile->eviction_ns = store_ns + copy_ns(walk, walk->load_link, tile->size_bytes);
    tile->needed_ns = walk->brief->start_ns[spw_next_step(walk->brief, index)];
}

static int walk_step(struct walk *walk)
{
    const struct spw_graph_step *step = &walk->graph->steps.items[walk->step];
    uint32_t end = step->first_use + step->use_count;
    int status = list_needs(walk, step);

    if (!status)
        status = claim_needs(walk);
    if (status)
        return status;
    for (uint32_t i = step->first_use; i < end; i++)
        if (spw_use_swaps(walk->seating, i))
            seat_use(walk, i);
    walk->now_ns += spw_length_ns(walk->brief, walk->step);
    for (uint32_t i = step->first_use; i < end; i++)
        if (spw_use_swaps(walk->seating, i))
            release_use(walk, i);
    return 0;
}

int spw_walk(struct spw_seating *seating, double thrift)
{
    const struct spw_brief *brief = seating->brief;
    const struct spw_graph *graph = brief->graph;
    struct walk walk = {
        .seating = seating,
        .brief = brief,
        .graph = graph,
        .tensors = spw_allocate(graph->tensors.count, sizeof *walk.tensors),
        .load_link = spw_load_link(brief->machine),
        .store_link = spw_store_link(brief->machine),
        .thrift_ns = (uint64_t)(thrift * (double)brief->start_ns[graph->steps.count]),
    };
    int status = walk.tensors ? spw_window_init(&walk.window, seating->window_bytes) : -ENOMEM;

    for (; !status && walk.step < graph->steps.count; walk.step++)
        status = walk_step(&walk);
    spw_window_free(&walk.window);
    free(walk.needs.items);
    free(walk.tensors);
    return status;
}
