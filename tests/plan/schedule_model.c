#include "plan/schedule_model.h"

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
    uint64_t *versions, *stored_versions; /* by tensor */
    struct op_state *ops;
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

static uint64_t *cells_at(struct model *model, uint32_t tensor, struct spw_place place,
                          uint64_t *count)
{
    const struct spw_graph_tensor *declared = &model->graph->tensors.items[tensor];
    uint64_t alignment = spw_max(declared->alignment_bytes, CELL_BYTES);

    assert_int_equal(place.offset % (place.tier == SPW_TIER_DISK ? 4096 : alignment), 0);
    assert_true(place.offset + declared->size_bytes <=
                model->schedule->segment_bytes[place.tier][place.segment]);
    *count = spw_divide_up(declared->size_bytes, CELL_BYTES);
    return &model->cells[place.tier][place.segment][place.offset / CELL_BYTES];
}

static void put(struct model *model, uint32_t tensor, struct spw_place place, uint64_t version)
{
    uint64_t count, *cells = cells_at(model, tensor, place, &count);

    for (uint64_t i = 0; i < count; i++)
        cells[i] = cell_value(tensor, version, i);
}

static uint64_t version_at(struct model *model, uint32_t tensor, struct spw_place place)
{
    uint64_t count, *cells = cells_at(model, tensor, place, &count), version = cells[0] >> 40;

    for (uint64_t i = 0; i < count; i++)
        if (cells[i] != cell_value(tensor, version, i))
            return GARBAGE;
    return version;
}

/* The caller supplies each iteration's inputs as a version that no step could have made. */
static uint64_t input_version(uint64_t iteration)
{
    return 1000 * (iteration + 1);
}

static void advance_copy(struct model *model, const struct spw_op *op, struct op_state *state)
{
    uint64_t version = op->from.tier == SPW_TIER_CALLER ? input_version(state->finished)
                                                        : version_at(model, op->tensor, op->from);

    require(model, version != GARBAGE, "a copy read garbage");
    if (state->running) {
        require(model, version == state->carried_version, "a copy's source changed under it");
        put(model, op->tensor, op->to, version);
        return;
    }
    state->carried_version = version;
    put(model, op->tensor, op->to, GARBAGE);
    if (op->from.tier < op->to.tier) {
        require(model, version != model->stored_versions[op->tensor], "a clean tensor was stored");
        model->stored_versions[op->tensor] = version;
    }
}

static void advance_step(struct model *model, const struct spw_op *op, const struct op_state *state)
{
    const struct spw_graph_step *step = &model->graph->steps.items[op->step];

    for (int writing = 0; writing < 2; writing++) {
        for (uint32_t i = step->first_use; i < step->first_use + step->use_count; i++) {
            struct spw_use use = model->graph->uses.items[i];
            struct spw_place place = model->schedule->bindings[i];
            uint64_t *version = &model->versions[use.tensor];

            if (model->graph->tensors.items[use.tensor].kind == SPW_INPUT)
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
    if (op->from.tier == SPW_TIER_CALLER && model->steps_finished < iteration * step_count)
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

static void run(struct model *model, uint64_t seed)
{
    const struct spw_graph *graph = model->graph;
    const struct spw_place *homes = model->schedule->homes;

    for (uint32_t i = 0; i < graph->tensors.count; i++) {
        model->versions[i] = model->stored_versions[i] = 1;
        if (spw_graph_has_home(graph, i))
            put(model, i, homes[i], 1);
    }
    for (uint64_t salt = seed; !model->fault && advance_any(model, &seed, salt);)
        continue;
    require(model, model->steps_finished == ITERATIONS * graph->steps.count, "it deadlocked");
    for (uint32_t i = 0; i < graph->tensors.count; i++)
        if (spw_graph_has_home(graph, i))
            require(model, version_at(model, i, homes[i]) == model->versions[i],
                    "a tensor did not end up at home");
}

const char *run_on_model(const struct spw_schedule *schedule, uint64_t seed)
{
    struct model model = {
        .schedule = schedule,
        .graph = schedule->graph,
        .versions = spw_allocate(schedule->graph->tensors.count, sizeof(uint64_t)),
        .stored_versions = spw_allocate(schedule->graph->tensors.count, sizeof(uint64_t)),
        .ops = spw_allocate(schedule->ops.count, sizeof(struct op_state)),
    };

    for (int tier = 0; tier < SPW_TIERS; tier++)
        for (int segment = 0; segment < SPW_SEGMENTS; segment++)
            model.cells[tier][segment] =
                spw_allocate(schedule->segment_bytes[tier][segment] / CELL_BYTES, sizeof(uint64_t));
    run(&model, seed);
    for (int tier = 0; tier < SPW_TIERS; tier++)
        for (int segment = 0; segment < SPW_SEGMENTS; segment++)
            free(model.cells[tier][segment]);
    free(model.versions);
    free(model.stored_versions);
    free(model.ops);
    return model.fault;
}
