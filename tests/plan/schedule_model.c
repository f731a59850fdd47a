#include "plan/schedule_model.h"

#include "plan/whereabouts.h"
#include "support/test.h"

enum { CELL_BYTES = SPW_MIN_ALIGNMENT, ITERATIONS = 3, GARBAGE = 0 };

/* An operation spoils what it writes when it starts, and checks what it reads at both ends. */
struct op_state {
    uint64_t finished;
    bool running;
    uint64_t carried_version;
};

struct model {
    const struct spw_schedule *schedule;
    const struct spw_graph *graph;
    uint64_t *cells[SPW_TIERS][SPW_SEGMENTS];
    uint64_t **lent_cells; /* by tensor */
    uint64_t *versions;    /* by tensor */
    struct op_state *ops;
    struct spw_whereabouts whereabouts;
    struct spw_progress progress;
    uint64_t steps_finished;
    const char *fault;
};

static void require(struct model *model, bool holds, const char *fault)
{
    if (!holds && !model->fault)
        model->fault = fault;
}

static uint64_t cell_value(uint32_t tensor, uint64_t version, uint64_t cell)
{
    return version == GARBAGE ? 0 : version << 40 | (uint64_t)tensor << 20 | cell;
}

static uint64_t *cells_at(struct model *model, uint32_t tensor, struct spw_piece piece,
                          uint64_t *count)
{
    const struct spw_graph_tensor *declared = &model->graph->tensors.items[tensor];
    uint64_t alignment = spw_max(declared->alignment_bytes, CELL_BYTES);
    struct spw_place place = piece.place;

    *count = spw_divide_up(piece.size_bytes, CELL_BYTES);
    require(model, piece.offset_bytes % SPW_IO_UNIT_BYTES == 0, "a piece is not whole units");
    if (place.segment == SPW_SEGMENT_LENT)
        return &model->lent_cells[tensor][piece.offset_bytes / CELL_BYTES];

    require(model, place.offset % (place.tier == SPW_TIER_DISK ? 4096 : alignment) == 0,
            "a piece is misaligned");
    require(model,
            place.offset + piece.size_bytes <=
                model->schedule->segment_bytes[place.tier][place.segment],
            "a piece is outside its segment");
    /* After a fault the run is over, and any cells will do that are safe to touch. */
    return model->fault ? model->lent_cells[tensor]
                        : &model->cells[place.tier][place.segment][place.offset / CELL_BYTES];
}

static void put(struct model *model, uint32_t tensor, struct spw_piece piece, uint64_t version)
{
    uint64_t count, *cells = cells_at(model, tensor, piece, &count);

    for (uint64_t i = 0; i < count; i++)
        cells[i] = cell_value(tensor, version, piece.offset_bytes / CELL_BYTES + i);
}

static uint64_t version_at(struct model *model, uint32_t tensor, struct spw_piece piece)
{
    uint64_t count, *cells = cells_at(model, tensor, piece, &count), version = cells[0] >> 40;

    for (uint64_t i = 0; i < count; i++)
        if (cells[i] != cell_value(tensor, version, piece.offset_bytes / CELL_BYTES + i))
            return GARBAGE;
    return version;
}

static struct spw_piece side_of(const struct spw_op *op, struct spw_place place)
{
    return (struct spw_piece){op->offset_bytes, op->size_bytes, place};
}

/* The caller supplies each iteration's inputs as a version that no step could have made. */
static uint64_t input_version(uint64_t iteration)
{
    return 1000 * (iteration + 1);
}

static void advance_copy(struct model *model, const struct spw_op *op, struct op_state *state)
{
    uint64_t version = spw_is_input(op->from)
                           ? input_version(state->finished)
                           : version_at(model, op->tensor, side_of(op, op->from));

    require(model, version != GARBAGE, "a copy read garbage");
    if (state->running) {
        require(model, version == state->carried_version, "a copy's source changed under it");
        put(model, op->tensor, side_of(op, op->to), version);
        return;
    }
    state->carried_version = version;
    put(model, op->tensor, side_of(op, op->to), GARBAGE);
}

static void advance_step(struct model *model, const struct spw_op *op, const struct op_state *state)
{
    const struct spw_graph_step *step = &model->graph->steps.items[op->step];

    for (int writing = 0; writing < 2; writing++) {
        for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
            struct spw_use use = model->graph->uses.items[i];
            struct spw_piece place = {0, model->graph->tensors.items[use.tensor].size_bytes,
                                      model->schedule->bindings[i]};
            uint64_t *version = &model->versions[use.tensor];

            if (model->graph->tensors.items[use.tensor].kind == SPW_TENSOR_INPUT)
                *version = spw_max(*version, input_version(state->finished));
            if (!writing && use.reads)
                require(model, version_at(model, use.tensor, place) == *version,
                        "a step read the wrong bytes");
            if (writing && use.writes && (state->running || !use.reads))
                put(model, use.tensor, place, state->running ? ++*version : GARBAGE);
        }
    }
    model->steps_finished += state->running;
}

static bool may_advance(const struct model *model, size_t index)
{
    const struct spw_op *op = &model->schedule->ops.items[index];
    uint64_t iteration = model->ops[index].finished, step_count = model->graph->steps.count;

    if (model->ops[index].running)
        return true;
    if (!spw_op_is_copy(op) &&
        (iteration == ITERATIONS || model->steps_finished != iteration * step_count + op->step))
        return false;
    if (spw_is_input(op->from) && model->steps_finished < iteration * step_count)
        return false;
    for (uint32_t i = 0; i < op->dependency_count; i++) {
        struct spw_dependency needed =
            model->schedule->dependencies.items[op->first_dependency + i];

        if (model->ops[needed.op].finished < iteration + !needed.of_previous_iteration)
            return false;
    }
    return iteration <= ITERATIONS;
}

/* Some operations are always put off, so that they run as late as their successors allow. */
static bool advance_any(struct model *model, uint64_t *seed, uint64_t salt)
{
    size_t count = model->schedule->ops.count, start = random_below(seed, count);

    for (size_t i = 0; i < 2 * count; i++) {
        size_t index = (start + i) % count;
        const struct spw_op *op = &model->schedule->ops.items[index];
        struct op_state *state = &model->ops[index];

        if ((i < count && spw_mix(salt + index) % 3 == 0) || !may_advance(model, index))
            continue;
        if (spw_op_is_copy(op))
            advance_copy(model, op, state);
        else
            advance_step(model, op, state);
        state->finished += state->running;
        state->running = !state->running;
        return true;
    }
    return false;
}

static void start_cold(struct model *model)
{
    const struct spw_schedule *schedule = model->schedule;

    for (uint32_t i = 0; i < model->graph->tensors.count; i++) {
        model->versions[i] = 1;
        for (uint32_t home = schedule->first_homes[i]; home < schedule->first_homes[i + 1]; home++)
            put(model, i, schedule->homes.items[home], 1);
    }
    for (size_t i = 0; i < schedule->primes.count; i++) {
        const struct spw_op *prime = &schedule->primes.items[i];

        put(model, prime->tensor, side_of(prime, prime->to),
            version_at(model, prime->tensor, side_of(prime, prime->from)));
    }
}

/* At any moment when no copy is moving, each tensor that has a home must be found whole. */
static void find_tensors(struct model *model)
{
    const struct spw_graph *graph = model->graph;
    struct spw_progress *progress = &model->progress;
    uint64_t steps = model->steps_finished;

    for (size_t i = 0; i < model->schedule->ops.count; i++) {
        if (model->ops[i].running)
            return;
        progress->ops[i].finished = model->ops[i].finished;
    }
    progress->begun = spw_divide_up(steps, graph->steps.count);
    steps -= spw_excess(progress->begun, 1) * graph->steps.count;
    for (uint32_t i = 0; i < graph->tensors.count; i++) {
        for (uint64_t at = 0;
             spw_graph_has_home(graph, i) && at < graph->tensors.items[i].size_bytes;) {
            struct spw_piece piece = spw_find_latest(&model->whereabouts, progress, steps, i, at);

            require(model, version_at(model, i, piece) == model->versions[i], "a tensor was lost");
            at += piece.size_bytes;
        }
    }
}

static void run(struct model *model, uint64_t seed)
{
    start_cold(model);
    for (uint64_t salt = seed; !model->fault && advance_any(model, &seed, salt);)
        if (!random_below(&seed, 8))
            find_tensors(model);
    require(model, model->steps_finished == ITERATIONS * model->graph->steps.count,
            "it deadlocked");
    find_tensors(model);
}

const char *run_on_model(const struct spw_schedule *schedule, uint64_t seed)
{
    struct model model = {
        .schedule = schedule,
        .graph = schedule->graph,
        .lent_cells = spw_allocate(schedule->graph->tensors.count, sizeof(uint64_t *)),
        .versions = spw_allocate(schedule->graph->tensors.count, sizeof(uint64_t)),
        .ops = spw_allocate(schedule->ops.count, sizeof(struct op_state)),
    };

    for (int tier = 0; tier < SPW_TIERS; tier++)
        for (int segment = 0; segment < SPW_SEGMENTS; segment++)
            model.cells[tier][segment] =
                spw_allocate(schedule->segment_bytes[tier][segment] / CELL_BYTES, sizeof(uint64_t));
    for (size_t i = 0; i < model.graph->tensors.count; i++)
        model.lent_cells[i] = spw_allocate(
            model.graph->tensors.items[i].size_bytes / CELL_BYTES + 1, sizeof(uint64_t));
    assert_ok(spw_whereabouts_init(&model.whereabouts, schedule));
    assert_ok(spw_progress_init(&model.progress, schedule));
    run(&model, seed);
    for (int tier = 0; tier < SPW_TIERS; tier++)
        for (int segment = 0; segment < SPW_SEGMENTS; segment++)
            free(model.cells[tier][segment]);
    for (size_t i = 0; i < model.graph->tensors.count; i++)
        free(model.lent_cells[i]);
    free(model.lent_cells);
    free(model.versions);
    spw_whereabouts_free(&model.whereabouts);
    spw_progress_free(&model.progress);
    free(model.ops);
    return model.fault;
}
