#include "plan/walk.h"

#include <stdlib.h>

#include "plan/window.h"

/* The least that a step or a copy is taken to cost, so that time passes even if none is given. */
#define LEAST_STEP_NS (5 * SPW_NS_PER_US)
#define LEAST_COPY_NS (5 * SPW_NS_PER_US)

/* How many places in the window to weigh, so that large programs plan in near-linear time. */
enum { STARTS_PER_WALK = 1 << 22, LEAST_STARTS = 32 };

struct tensor_state {
    struct spw_piece *piece; /* NULL when it is not in the window */
    bool arriving;           /* the piece is claimed for this step, and does not hold it yet */
    bool dirty;              /* there is no current copy below */
    uint32_t spill;          /* that copy, unless it is its home or the caller's input */
    uint32_t writer_op;
    uint64_t written_ns;
};

struct next_use {
    uint32_t step; /* SPW_NONE if there is none in this iteration */
    bool reads;
};

/* A use by the current step of a tensor that swaps. */
struct need {
    uint64_t size_bytes;
    uint32_t tensor;
    bool reads;
};

struct walk {
    struct spw_draft *draft;
    const struct spw_graph *graph;
    struct spw_window window;
    struct tensor_state *tensors;
    struct next_use *next_uses; /* by use */
    uint64_t *ideal_start_ns;   /* by step, were there no stalls */
    SPW_ARRAY(struct need) needs;
    enum spw_link load_link, store_link;
    /* Rough clocks. They steer choices; only the dependencies make a schedule right. */
    uint64_t now_ns, load_link_free_ns, store_link_free_ns, thrift_ns;
    uint32_t step;
};

static uint64_t copy_ns(const struct walk *walk, enum spw_link link, uint64_t size_bytes)
{
    return LEAST_COPY_NS + spw_link_time_ns(walk->draft->machine, link, size_bytes);
}

static struct spw_place place_of(const struct walk *walk, const struct spw_piece *piece)
{
    return (struct spw_place){walk->draft->machine->compute_tier, SPW_SEGMENT_FRAME, piece->offset};
}

static struct spw_place copy_below(const struct walk *walk, uint32_t tensor)
{
    uint32_t spill = walk->tensors[tensor].spill;

    if (spw_kind_persists(walk->graph->tensors.items[tensor].kind))
        return spw_stand_in(SPW_AT_HOME);
    return spill == SPW_NONE ? (struct spw_place){.tier = SPW_TIER_CALLER} : spw_stand_in(spill);
}

static void vacate(struct walk *walk, struct spw_piece *piece)
{
    walk->tensors[piece->tensor].piece = NULL;
    piece->tensor = SPW_NONE;
    piece->held = false;
}

/* Frees a piece, storing its tensor first if nothing below holds those bytes. */
static int evict(struct walk *walk, struct spw_piece *piece)
{
    struct spw_draft *draft = walk->draft;
    uint32_t tensor = piece->tensor;
    struct tensor_state *state = &walk->tensors[tensor];

    vacate(walk, piece);
    if (!state->dirty)
        return 0;
    state->dirty = false;
    walk->store_link_free_ns = spw_max(walk->store_link_free_ns, state->written_ns) +
                               copy_ns(walk, walk->store_link, piece->size_bytes);
    piece->vacant_ns = spw_max(piece->vacant_ns, walk->store_link_free_ns);

    /* The store may start as soon as the writer ends, so the spill's life starts there. */
    if (!spw_kind_persists(walk->graph->tensors.items[tensor].kind)) {
        struct spw_spill spill = {state->writer_op, state->writer_op, piece->size_bytes, 0};

        state->spill = (uint32_t)draft->spills.count;
        if (SPW_ARRAY_PUSH(&draft->spills, spill))
            return -ENOMEM;
    }
    return spw_schedule_add_copy(&draft->schedule, tensor, place_of(walk, piece),
                                 copy_below(walk, tensor));
}

/* Finds one run for `count` needs and gives each its part. Returns 1 if there is no such run. */
static int claim_run(struct walk *walk, const struct need *needs, size_t count)
{
    struct spw_window_request request = {
        .ideal_now_ns = walk->ideal_start_ns[walk->step],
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
    struct spw_piece *first = spw_window_choose(&walk->window, &request), *piece = first;
    if (!first)
        return 1;

    int status = 0;
    for (uint64_t cleared = 0; !status && cleared < request.size_bytes; piece = piece->next) {
        cleared += piece->size_bytes;
        status = piece->tensor == SPW_NONE ? 0 : evict(walk, piece);
    }
    piece = first;
    for (size_t i = 0; !status && i < count; i++, piece = piece->next) {
        status = spw_window_claim(&walk->window, piece, needs[i].size_bytes);
        piece->tensor = needs[i].tensor;
        piece->held = true;
        walk->tensors[needs[i].tensor].piece = piece;
        walk->tensors[needs[i].tensor].arriving = true;
    }
    return status;
}

/* Holds the step's tensors that are in the window, and evicts those below `least_bytes`. */
static int hold_present(struct walk *walk, uint64_t least_bytes)
{
    int status = 0;

    for (size_t i = 0; !status && i < walk->needs.count; i++) {
        struct tensor_state *state = &walk->tensors[walk->needs.items[i].tensor];

        if (!state->piece)
            continue;
        state->piece->held = true;
        if (state->arriving || state->piece->size_bytes < least_bytes)
            status = evict(walk, state->piece);
    }
    return status;
}

/* Returns 1, and the size that found no room, if the held tensors are in the way. */
static int claim_missing(struct walk *walk, uint64_t *blocked_bytes)
{
    int status = 0;

    for (size_t i = 0; !status && i < walk->needs.count; i++) {
        *blocked_bytes = walk->needs.items[i].size_bytes;
        if (!walk->tensors[walk->needs.items[i].tensor].piece)
            status = claim_run(walk, &walk->needs.items[i], 1);
    }
    return status;
}

/*
 * Gives each of the step's tensors a piece. If those already present split the window too finely,
 * the small ones are moved out of the way, and failing that all are packed end to end.
 */
static int claim_needs(struct walk *walk)
{
    uint64_t least_bytes = 0, blocked_bytes = 0;

    for (int attempt = 0; attempt < 3; attempt++) {
        int status = hold_present(walk, least_bytes);

        if (!status)
            status = claim_missing(walk, &blocked_bytes);
        if (status <= 0)
            return status;
        least_bytes = attempt ? blocked_bytes : blocked_bytes / 8;
    }
    int status = hold_present(walk, UINT64_MAX);
    return status ? status : claim_run(walk, walk->needs.items, walk->needs.count);
}

static int by_largest(const void *left, const void *right)
{
    const struct need *a = left, *b = right;

    return a->size_bytes != b->size_bytes ? spw_compare(b->size_bytes, a->size_bytes)
                                          : spw_compare(a->tensor, b->tensor);
}

static int list_needs(struct walk *walk, const struct spw_graph_step *step)
{
    const struct spw_draft *draft = walk->draft;

    walk->needs.count = 0;
    if (!SPW_ARRAY_RESERVE(&walk->needs, step->use_count + 1))
        return -ENOMEM;
    for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
        const struct spw_use *use = &walk->graph->uses.items[i];

        if (!spw_stays_put(&draft->schedule, use->tensor))
            walk->needs.items[walk->needs.count++] =
                (struct need){spw_slot_bytes(draft, draft->machine->compute_tier, use->tensor),
                              use->tensor, use->reads};
    }
    qsort(walk->needs.items, walk->needs.count, sizeof(struct need), by_largest);
    return 0;
}

/* Binds a use, loads its tensor if need be, and moves the clock on to when that is ready. */
static int bind_use(struct walk *walk, uint32_t use_index)
{
    struct spw_draft *draft = walk->draft;
    const struct spw_use *use = &walk->graph->uses.items[use_index];
    const struct spw_graph_tensor *tensor = &walk->graph->tensors.items[use->tensor];
    struct tensor_state *state = &walk->tensors[use->tensor];
    struct spw_place *binding = &draft->schedule.bindings[use_index];

    if (spw_stays_put(&draft->schedule, use->tensor)) {
        *binding = draft->schedule.slots[use->tensor];
        if (tensor->kind != SPW_INPUT || tensor->first_step != walk->step || !use->reads)
            return 0;
    } else {
        *binding = place_of(walk, state->piece);
        if (!state->arriving)
            return 0;
        state->arriving = false;
        walk->now_ns = spw_max(walk->now_ns, state->piece->vacant_ns);
        if (!use->reads)
            return 0;
        walk->load_link_free_ns = spw_max(walk->load_link_free_ns, state->piece->vacant_ns) +
                                  copy_ns(walk, walk->load_link, tensor->size_bytes);
        walk->now_ns = spw_max(walk->now_ns, walk->load_link_free_ns);
    }
    if (state->spill != SPW_NONE)
        draft->spills.items[state->spill].last = (uint32_t)draft->schedule.ops.count;
    return spw_schedule_add_copy(&draft->schedule, use->tensor, copy_below(walk, use->tensor),
                                 *binding);
}

/* After the step: lets the tensor go if this iteration is done with it, or prices its eviction. */
static int release_use(struct walk *walk, uint32_t use_index)
{
    const struct spw_use *use = &walk->graph->uses.items[use_index];
    struct tensor_state *state = &walk->tensors[use->tensor];
    struct next_use next = walk->next_uses[use_index];
    struct spw_piece *piece = state->piece;
    bool persists = spw_kind_persists(walk->graph->tensors.items[use->tensor].kind);

    if (!piece)
        return 0;
    if (use->writes) {
        state->dirty = true;
        state->written_ns = walk->now_ns;
        state->writer_op = walk->draft->schedule.step_ops[walk->step];
    }
    if (!persists && !next.reads)
        state->dirty = false; /* nothing will read these bytes */
    piece->held = false;
    piece->vacant_ns = walk->now_ns;
    if (persists ? next.step == SPW_NONE : !next.reads)
        return evict(walk, piece);

    uint64_t store_ns = state->dirty ? copy_ns(walk, walk->store_link, piece->size_bytes) : 0;
    piece->vacant_ns = spw_max(walk->now_ns, state->written_ns + store_ns);
    piece->eviction_ns = store_ns + copy_ns(walk, walk->load_link, piece->size_bytes);
    piece->needed_ns = walk->ideal_start_ns[next.step];
    return 0;
}

static int walk_step(struct walk *walk)
{
    const struct spw_graph_step *step = &walk->graph->steps.items[walk->step];
    uint32_t end = step->first_use + step->use_count;
    int status = list_needs(walk, step);

    if (!status)
        status = claim_needs(walk);
    for (uint32_t i = step->first_use; !status && i < end; i++)
        status = bind_use(walk, i);
    if (!status)
        status = spw_schedule_add_step(&walk->draft->schedule, walk->step);
    walk->now_ns += spw_max(step->duration_ns, LEAST_STEP_NS);
    for (uint32_t i = step->first_use; !status && i < end; i++)
        status = release_use(walk, i);
    return status;
}

static int look_ahead(struct walk *walk)
{
    const struct spw_graph *graph = walk->graph;
    struct next_use *upcoming = spw_allocate(graph->tensors.count, sizeof *upcoming);

    if (!upcoming)
        return -ENOMEM;
    for (size_t i = 0; i < graph->tensors.count; i++)
        upcoming[i].step = walk->tensors[i].spill = SPW_NONE;
    for (uint32_t step = (uint32_t)graph->steps.count; step--;) {
        for (uint32_t i = 0; i < graph->steps.items[step].use_count; i++) {
            uint32_t index = graph->steps.items[step].first_use + i;
            const struct spw_use *use = &graph->uses.items[index];

            walk->next_uses[index] = upcoming[use->tensor];
            upcoming[use->tensor] = (struct next_use){step, use->reads};
        }
    }
    for (size_t step = 0; step < graph->steps.count; step++)
        walk->ideal_start_ns[step + 1] =
            walk->ideal_start_ns[step] +
            spw_max(graph->steps.items[step].duration_ns, LEAST_STEP_NS);
    free(upcoming);
    return 0;
}

int spw_walk(struct spw_draft *draft, uint64_t window_bytes, double thrift)
{
    const struct spw_graph *graph = draft->graph;
    bool has_disk = draft->machine->has_tier[SPW_TIER_DISK];
    struct spw_place start =
        spw_draft_extend(draft, draft->machine->compute_tier, SPW_SEGMENT_FRAME, window_bytes);
    struct walk walk = {
        .draft = draft,
        .graph = graph,
        .tensors = spw_allocate(graph->tensors.count, sizeof *walk.tensors),
        .next_uses = spw_allocate(graph->uses.count, sizeof *walk.next_uses),
        .ideal_start_ns = spw_allocate(graph->steps.count + 1, sizeof *walk.ideal_start_ns),
        .load_link = has_disk ? SPW_LINK_DISK_READ : SPW_LINK_TO_DEVICE,
        .store_link = has_disk ? SPW_LINK_DISK_WRITE : SPW_LINK_FROM_DEVICE,
    };
    int status = walk.tensors && walk.next_uses && walk.ideal_start_ns ? 0 : -ENOMEM;

    if (!status)
        status = spw_window_init(&walk.window, start.offset, window_bytes);
    if (!status)
        status = look_ahead(&walk);
    if (!status)
        walk.thrift_ns = (uint64_t)(thrift * (double)walk.ideal_start_ns[graph->steps.count]);
    for (; !status && walk.step < graph->steps.count; walk.step++)
        status = walk_step(&walk);
    spw_window_free(&walk.window);
    free(walk.needs.items);
    free(walk.ideal_start_ns);
    free(walk.next_uses);
    free(walk.tensors);
    return status;
}
