#include "plan/moves.h"

#include <stdlib.h>

#include "base/tree.h"

/* The steps are gone through twice. The first lap only finds what an iteration leaves behind. */

struct presence {
    struct spw_node node; /* keyed by its offset, while it is present */
    bool is_present, is_dirty;
    bool is_touched; /* by a step of this lap */
    uint32_t written;
    uint32_t latest_move;
};

struct sweep {
    const struct spw_seating *seating;
    const struct spw_brief *brief;
    struct spw_moves *moves;
    struct presence *parts;
    struct spw_tree present;
    SPW_ARRAY(struct spw_move) late_stores;
    bool is_listing;
};

static int add_move(struct sweep *sweep, enum spw_move_kind kind, uint32_t part, uint64_t offset)
{
    struct spw_moves *moves = sweep->moves;
    struct presence *presence = &sweep->parts[part];
    struct spw_move move = {kind, part, offset, SPW_NONE, presence->written, SPW_NONE};

    if (!sweep->is_listing)
        return 0;
    /* What the last iteration wrote, it must also store. */
    if (kind == SPW_MOVE_STORE && !presence->is_touched) {
        move.due = (uint32_t)moves->list.count;
        return SPW_ARRAY_PUSH(&sweep->late_stores, move);
    }
    if (kind == SPW_MOVE_LOAD && presence->latest_move != SPW_NONE)
        moves->list.items[presence->latest_move].next_load = (uint32_t)moves->list.count;
    presence->latest_move = (uint32_t)moves->list.count;
    return SPW_ARRAY_PUSH(&moves->list, move);
}

static int evict(struct sweep *sweep, uint32_t part)
{
    struct presence *presence = &sweep->parts[part];
    bool was_dirty = presence->is_dirty;

    spw_tree_remove(&sweep->present, &presence->node);
    presence->is_present = presence->is_dirty = false;
    return was_dirty ? add_move(sweep, SPW_MOVE_STORE, part, presence->node.key) : 0;
}

static int clear(struct sweep *sweep, uint64_t start, uint64_t end)
{
    int status = 0;

    for (struct spw_node *node; !status && (node = spw_tree_floor(&sweep->present, end - 1));) {
        if (node->key + sweep->brief->parts.items[node->tie].size_bytes <= start)
            break;
        status = evict(sweep, (uint32_t)node->tie);
    }
    return status;
}

static int bring(struct sweep *sweep, uint32_t part, uint64_t offset, bool reads)
{
    struct presence *presence = &sweep->parts[part];
    int status = 0;

    if (presence->is_present && presence->node.key == offset) {
        if (sweep->is_listing && reads && !presence->is_touched)
            status = SPW_ARRAY_PUSH(&sweep->moves->primes,
                                    (struct spw_move){SPW_MOVE_LOAD, part, .offset = offset});
        presence->is_touched = true;
        return status;
    }
    if (presence->is_present)
        status = evict(sweep, part);
    if (!status)
        status = clear(sweep, offset, offset + sweep->brief->parts.items[part].size_bytes);
    spw_tree_insert(&sweep->present, &presence->node, offset, part);
    presence->is_present = presence->is_touched = true;
    return status || !reads ? status : add_move(sweep, SPW_MOVE_LOAD, part, offset);
}

static int prepare_use(struct sweep *sweep, uint32_t index, uint32_t step)
{
    const struct spw_brief *brief = sweep->brief;
    const struct spw_use *use = &brief->graph->uses.items[index];
    const struct spw_graph_tensor *tensor = spw_tensor_of_use(brief, index);
    uint64_t start = spw_seating_find(sweep->seating, index).offset;
    bool swaps = spw_use_swaps(sweep->seating, index);
    int status = 0;

    if (!swaps && !(tensor->kind == SPW_TENSOR_INPUT && tensor->first_step == step && use->reads))
        return 0;
    for (uint32_t part = brief->first_parts[use->tensor];
         !status && part < brief->first_parts[use->tensor + 1]; part++) {
        uint64_t offset = start + brief->parts.items[part].offset_bytes;

        status = swaps ? bring(sweep, part, offset, use->reads)
                       : add_move(sweep, SPW_MOVE_LOAD, part, offset);
    }
    return status;
}

static int finish_use(struct sweep *sweep, uint32_t index, uint32_t step)
{
    const struct spw_brief *brief = sweep->brief;
    const struct spw_use *use = &brief->graph->uses.items[index];
    bool lives_on = spw_outlives_use(brief, index);
    int status = 0;

    if (!spw_use_swaps(sweep->seating, index))
        return 0;
    for (uint32_t part = brief->first_parts[use->tensor];
         !status && part < brief->first_parts[use->tensor + 1]; part++) {
        struct presence *presence = &sweep->parts[part];

        presence->is_dirty = lives_on && (presence->is_dirty || use->writes);
        if (use->writes)
            presence->written = step + 1;
        if (!lives_on || sweep->seating->leaves[index])
            status = evict(sweep, part);
    }
    return status;
}

static int go_round(struct sweep *sweep)
{
    const struct spw_graph *graph = sweep->brief->graph;
    int status = 0;

    for (size_t i = 0; i < sweep->brief->parts.count; i++) {
        sweep->parts[i].is_touched = false;
        sweep->parts[i].latest_move = SPW_NONE;
    }
    for (uint32_t step = 0; !status && step < graph->steps.count; step++) {
        uint32_t first = graph->steps.items[step].first_use;
        uint32_t end = first + graph->steps.items[step].use_count;

        for (uint32_t use = first; !status && use < end; use++)
            status = prepare_use(sweep, use, step);
        if (!status && sweep->is_listing)
            status = SPW_ARRAY_PUSH(&sweep->moves->list,
                                    (struct spw_move){SPW_MOVE_STEP, step, .due = SPW_NONE});
        for (uint32_t use = first; !status && use < end; use++)
            status = finish_use(sweep, use, step);
    }
    return status;
}

int spw_list_moves(const struct spw_seating *seating, struct spw_moves *moves)
{
    struct sweep sweep = {
        .seating = seating,
        .brief = seating->brief,
        .moves = moves,
        .parts = spw_allocate(seating->brief->parts.count, sizeof *sweep.parts),
    };
    int status = sweep.parts ? go_round(&sweep) : -ENOMEM;

    moves->list.count = moves->primes.count = 0;
    sweep.is_listing = true;
    if (!status)
        status = go_round(&sweep);
    for (size_t i = 0; !status && i < sweep.late_stores.count; i++)
        status = SPW_ARRAY_PUSH(&moves->list, sweep.late_stores.items[i]);
    free(sweep.late_stores.items);
    free(sweep.parts);
    return status;
}

void spw_moves_free(struct spw_moves *moves)
{
    free(moves->list.items);
    free(moves->primes.items);
    *moves = (struct spw_moves){0};
}
