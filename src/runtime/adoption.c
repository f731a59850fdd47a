#include "runtime/adoption.h"

#include <stdlib.h>

#include "base/thread.h"
#include "runtime/replay.h"
#include "runtime/succession.h"

static struct spw_stock **stock_at(const struct spw_program *program, uint32_t frame,
                                   uint32_t tensor)
{
    return &program->adoption.stocks[frame * program->graph.tensors.count + tensor];
}

struct spw_stock *spw_adoption_stock(const struct spw_program *program, uint32_t frame,
                                     uint32_t tensor)
{
    if (!program->adoption.stocks)
        return NULL;
    return *stock_at(
        program, program->graph.tensors.items[tensor].kind == SPW_TENSOR_CONST ? 0 : frame, tensor);
}

static void discard_stocks(struct spw_program *program, uint32_t frame, bool keeps_consts)
{
    for (uint32_t i = 0; program->adoption.stocks && i < program->graph.tensors.count; i++)
        if (!keeps_consts || program->graph.tensors.items[i].kind != SPW_TENSOR_CONST)
            spw_stock_discard(&program->adoption.inventory, stock_at(program, frame, i));
}

void spw_adoption_forget_frame(struct spw_program *program, uint32_t frame)
{
    discard_stocks(program, frame, true);
}

void spw_adoption_end(struct spw_program *program)
{
    struct spw_adoption *adoption = &program->adoption;

    for (uint32_t frame = 0; frame < program->frame_count; frame++)
        discard_stocks(program, frame, false);
    program->migrated_bytes += adoption->inventory.moved_bytes;
    spw_inventory_close(&adoption->inventory);
    free(adoption->stocks);
    adoption->stocks = NULL;
    adoption->migration = (struct spw_migration){0};
}

/* Units that were never written, or torn, would fail their checksums. */
static int stock_tensor(struct spw_program *program, const struct spw_standstill *standstill,
                        uint32_t index, struct spw_filled filled)
{
    struct spw_inventory *inventory = &program->adoption.inventory;
    const struct spw_graph_tensor *tensor = &program->graph.tensors.items[index];
    struct spw_stock **stock = stock_at(program, standstill->frame, index);

    if (filled.torn_start >= filled.torn_end)
        filled.torn_start = filled.torn_end = filled.size_bytes;
    int status = spw_stock_create(inventory, tensor->name, tensor->size_bytes, stock);
    if (!status)
        status = spw_take_stock(standstill, index, 0, spw_min(filled.torn_start, filled.size_bytes),
                                inventory, *stock);
    if (!status)
        status = spw_take_stock(standstill, index, filled.torn_end, filled.size_bytes, inventory,
                                *stock);
    return status;
}

static int stock_frame(struct spw_program *program, uint32_t frame)
{
    const struct spw_graph *graph = &program->graph;
    const struct spw_replay *replay = program->replays[frame];
    struct spw_standstill standstill = {&program->storage, replay ? replay->executor : NULL, frame,
                                        (uint32_t)graph->steps.count};
    int status = 0;

    for (uint32_t i = 0; !status && i < graph->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph->tensors.items[i];
        struct spw_filled filled = {0};

        if (tensor->kind == SPW_TENSOR_CONST && !frame)
            filled = program->consts.tensors[i];
        else if (tensor->kind == SPW_TENSOR_STATE && replay)
            filled = replay->state.tensors[i];
        else if (tensor->kind == SPW_TENSOR_OUTPUT && replay && replay->has_outputs &&
                 tensor->first_step != SPW_NONE)
            filled.size_bytes = tensor->size_bytes;
        if (filled.size_bytes && spw_graph_has_home(graph, i))
            status = stock_tensor(program, &standstill, i, filled);
    }
    return status;
}

static int install(struct spw_program *program, const struct spw_schedule *offer,
                   uint64_t deadline_ns)
{
    struct spw_adoption *adoption = &program->adoption;
    uint32_t frame_count = program->frame_count;
    struct spw_executor **executors = spw_allocate(frame_count, sizeof(struct spw_executor *));

    adoption->stocks =
        spw_allocate(frame_count * program->graph.tensors.count, sizeof(struct spw_stock *));
    int status = executors && adoption->stocks ? 0 : -ENOMEM;
    if (!status)
        status = spw_estate_widen_host(&program->estate,
                                       spw_schedule_tier_bytes(offer, SPW_TIER_HOST, frame_count),
                                       deadline_ns);
    if (!status)
        status = spw_inventory_open(&adoption->inventory, &program->estate);
    for (uint32_t i = 0; !status && i < frame_count; i++) {
        executors[i] = program->replays[i] ? program->replays[i]->executor : NULL;
        status = stock_frame(program, i);
    }
    if (!status)
        status = spw_install_offer(
            program,
            &(struct spw_handover){&adoption->inventory, adoption->stocks, executors, deadline_ns});
    for (uint32_t i = 0; !status && i < frame_count; i++)
        if (program->replays[i])
            spw_take_bearings(program->replays[i]);
    free(executors);
    return status;
}

static int bring_to_rest(struct spw_program *program, uint64_t deadline_ns)
{
    int status = spw_porter_await(program->manager->porter, deadline_ns);

    for (uint32_t i = 0; !status && i < program->frame_count; i++) {
        struct spw_replay *replay = program->replays[i];

        if (replay && !(status = spw_executor_come_to_rest(replay->executor, deadline_ns)))
            spw_timekeeper_collect(&replay->timekeeper);
    }
    return status ? status : spw_device_status(program->manager->device);
}

/* A flush that timed out may still be reading where tensors lie. */
static int await_copies_aside(struct spw_program *program, uint64_t deadline_ns)
{
    int status = 0;

    for (uint32_t i = 0; !status && i < program->frame_count; i++)
        if (program->replays[i])
            status = spw_executor_await_copy_aside(program->replays[i]->executor, deadline_ns);
    return status;
}

/* An offer that cannot be installed costs only speed, so that is no failure of the visit. */
static int adopt(struct spw_program *program, uint64_t deadline_ns)
{
    struct spw_adoption *adoption = &program->adoption;
    int status = (adoption->stocks ? await_copies_aside : bring_to_rest)(program, deadline_ns);
    if (status)
        return status;

    if (!adoption->stocks &&
        (status = install(program, spw_replanner_offer(program->replanner), deadline_ns))) {
        status = spw_decline_offer(program, status);
        spw_adoption_end(program);
        return status;
    }
    status = spw_migrate(&adoption->migration, &adoption->inventory, adoption->stocks,
                         &program->storage, deadline_ns);
    if (!status)
        spw_adoption_end(program);
    return status;
}

/* The lock is held, and nobody is exclusive. */
static bool has_work(struct spw_program *program, enum spw_visit_purpose purpose)
{
    return !program->adoption.visitors &&
           (program->adoption.stocks ||
            (purpose == SPW_TO_RUN && spw_replanner_offer(program->replanner)));
}

static void open_up(struct spw_program *program, unsigned leaving_count)
{
    pthread_mutex_lock(&program->lock);
    program->adoption.visitors -= leaving_count;
    if (program->adoption.is_exclusive)
        pthread_cond_broadcast(&program->adoption.changed);
    program->adoption.is_exclusive = false;
    pthread_mutex_unlock(&program->lock);
}

int spw_visit_plan(struct spw_program *program, enum spw_visit_purpose purpose,
                   uint64_t deadline_ns)
{
    struct spw_adoption *adoption = &program->adoption;
    bool in_time = true, is_exclusive = false;

    if (!program->replanner)
        return 0;
    pthread_mutex_lock(&program->lock);
    while (in_time && adoption->is_exclusive)
        in_time = spw_wait_until(&adoption->changed, &program->lock, deadline_ns);
    if (in_time) {
        is_exclusive = adoption->is_exclusive = has_work(program, purpose);
        adoption->visitors++;
    }
    pthread_mutex_unlock(&program->lock);
    if (!in_time)
        return spw_mover_blame_stall(
            program->manager->mover,
            spw_fail(-ETIMEDOUT, "timed out while another thread adopts a new plan"));
    if (!is_exclusive || purpose == SPW_TO_LOOK)
        return 0;

    int status = adopt(program, deadline_ns);
    open_up(program, status != 0);
    return status ? spw_fail(status, "adopting a new plan: %s", spw_last_error()) : 0;
}

bool spw_visit_plan_at_once(struct spw_program *program)
{
    if (!program->replanner)
        return true;
    pthread_mutex_lock(&program->lock);
    bool is_free = !program->adoption.is_exclusive && !has_work(program, SPW_TO_RUN);
    program->adoption.visitors += is_free;
    pthread_mutex_unlock(&program->lock);
    return is_free;
}

void spw_leave_plan(struct spw_program *program)
{
    if (program->replanner)
        open_up(program, 1);
}
