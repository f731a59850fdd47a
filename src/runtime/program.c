/* Declaring a program, and reading the declaration back. */
#include "runtime/program.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/sized.h"
#include "format/trace.h"
#include "format/trace_writer.h"
#include "runtime/lending.h"
#include "runtime/recorder.h"

/* The structs' first published sizes. They only grow. */
enum { FIRST_TENSOR_INFO_BYTES = 48, FIRST_STEP_INFO_BYTES = 56 };

int spw_program_create(spw_program **program)
{
    if (!program)
        return spw_fail_null();
    spw_program *created = spw_allocate(1, sizeof *created);
    if (!created)
        return -ENOMEM;

    atomic_init(&created->references, 1);
    pthread_mutex_init(&created->lock, NULL);
    pthread_mutex_init(&created->plan_lock, NULL);
    pthread_mutex_init(&created->stalls.lock, NULL);
    pthread_cond_init(&created->adoption.changed, NULL);
    spw_graph_init(&created->graph);
    *program = created;
    return 0;
}

int spw_program_read_trace(const char *path, spw_program **program)
{
    spw_program *created;
    int status = path && program ? spw_program_create(&created) : spw_fail_null();
    if (status)
        return status;

    status = spw_trace_read(path, &created->graph);
    if (status)
        spw_program_destroy(created);
    else
        *program = created;
    return status;
}

int spw_program_write_trace(spw_program *program, const char *path)
{
    if (!program || !path)
        return spw_fail_null();
    if (!program->learner && !program->recorder)
        return spw_trace_write(path, &program->graph);

    int status = spw_program_check_started(program);
    if (status)
        return status;
    return program->learner ? spw_learner_write_trace(program->learner, path)
                            : spw_recorder_write_trace(program->recorder, path);
}

int spw_program_check_can_start(const struct spw_program *program,
                                const struct spw_manager *manager)
{
    int status = program && manager ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_manager_check_process(manager);
    return status ? status
                  : spw_check_can_compute(manager->tiers[SPW_TIER_DEVICE].size_bytes,
                                          manager->tiers[SPW_TIER_HOST].size_bytes);
}

void spw_program_start(struct spw_program *program, struct spw_manager *manager,
                       const struct spw_settings *settings)
{
    atomic_fetch_add(&manager->references, 1);
    program->manager = manager;
    program->zeroes = settings->program_zero;
    program->checks = settings->program_check;
}

struct spw_lane spw_program_lane(const struct spw_program *program, void *stream)
{
    struct spw_manager *manager = program->manager;

    return spw_lane_of(spw_compute_tier(manager) == SPW_TIER_DEVICE ? manager->device : NULL,
                       stream);
}

int spw_program_check_started(const struct spw_program *program)
{
    if (!program->manager)
        return spw_fail(-EINVAL, "the program is not planned; call spw_program_plan(), "
                                 "spw_program_learn() or spw_program_record() first");
    return spw_manager_check_process(program->manager);
}

int spw_program_check_unplanned(const struct spw_program *program)
{
    if (!program->manager)
        return 0;
    return spw_fail(-EINVAL, "the program %s",
                    program->learner    ? "already learns"
                    : program->recorder ? "already records"
                                        : "is already planned");
}

int spw_program_check_declared(const struct spw_program *program, const char *call)
{
    if (!program->learner && !program->recorder)
        return 0;
    return spw_fail(-EINVAL, "%s() is not for a program that %s", call,
                    program->learner ? "learns" : "records");
}

void spw_program_drop_plan(struct spw_program *program)
{
    if (program->manager)
        spw_porter_drain(program->manager->porter);
    spw_learner_close(program->learner);
    program->learner = NULL;
    spw_replanner_close(program->replanner);
    program->replanner = NULL;
    spw_recorder_close(program->recorder);
    program->recorder = NULL;
    spw_adoption_end(program);
    free(program->cues);
    program->cues = NULL;
    free(program->replays);
    program->replays = NULL;
    spw_filling_free(&program->consts);
    spw_storage_close(&program->storage);
    spw_estate_release(&program->estate);
    spw_whereabouts_free(&program->whereabouts);
    spw_schedule_free(&program->schedule);
    spw_loans_close(&program->graph);
    spw_manager_close(program->manager);
    program->manager = NULL;
}

void spw_program_destroy(spw_program *program)
{
    if (!program || (program->manager && spw_manager_check_process(program->manager)) ||
        atomic_fetch_sub(&program->references, 1) > 1)
        return;
    spw_program_drop_plan(program);
    spw_loans_free(&program->graph);
    spw_graph_free(&program->graph);
    free(program);
}

int spw_program_add_tensor(spw_program *program, const struct spw_tensor_info *info,
                           spw_tensor *tensor)
{
    struct spw_tensor_info own;
    int status = program && info && tensor ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_sized_read(&own, sizeof own, info, FIRST_TENSOR_INFO_BYTES);
    return status ? status : spw_graph_add_tensor(&program->graph, &own, tensor);
}

int spw_program_add_step(spw_program *program, const struct spw_step_info *info)
{
    struct spw_step_info own;
    int status = program && info ? spw_program_check_unplanned(program) : spw_fail_null();

    if (!status)
        status = spw_sized_read(&own, sizeof own, info, FIRST_STEP_INFO_BYTES);
    return status ? status : spw_graph_add_step(&program->graph, &own);
}

int spw_program_describe_tensor(const spw_program *program, size_t index,
                                struct spw_tensor_info *info, spw_tensor *tensor)
{
    if (!program || !info || !tensor)
        return spw_fail_null();
    if (spw_program_check_declared(program, __func__))
        return -EINVAL;
    const struct spw_graph *graph = &program->graph;
    if (index >= graph->tensors.count)
        return spw_fail(-ENOENT, "the program has only %zu tensors", graph->tensors.count);

    const struct spw_graph_tensor *found = &graph->tensors.items[index];
    struct spw_tensor_info own = {
        .name = found->name,
        .size_bytes = found->size_bytes,
        .kind = found->kind,
        .alignment_bytes = found->alignment_bytes,
        .view_of = found->storage == index ? 0 : spw_graph_handle(graph, found->storage),
        .view_offset_bytes = found->storage_offset,
    };
    *tensor = spw_graph_handle(graph, (uint32_t)index);
    return spw_sized_write(info, FIRST_TENSOR_INFO_BYTES, &own, sizeof own);
}

int spw_program_describe_step(const spw_program *program, size_t index, struct spw_step_info *info)
{
    if (!program || !info)
        return spw_fail_null();
    if (spw_program_check_declared(program, __func__))
        return -EINVAL;
    const struct spw_graph *graph = &program->graph;
    if (index >= graph->steps.count)
        return spw_fail(-ENOENT, "the program has only %zu steps", graph->steps.count);

    const struct spw_graph_step *found = &graph->steps.items[index];
    struct spw_step_info own = {
        .name = found->name,
        .duration_ns = found->duration_ns,
        .reads = &graph->listed.items[found->first_listed],
        .read_count = found->read_count,
        .writes = &graph->listed.items[found->first_listed + found->read_count],
        .write_count = found->write_count,
    };
    return spw_sized_write(info, FIRST_STEP_INFO_BYTES, &own, sizeof own);
}

int spw_program_tensor_index(const spw_program *program, spw_tensor tensor, size_t *index)
{
    uint32_t found;
    int status = program && index ? spw_program_check_declared(program, __func__) : spw_fail_null();

    if (!status)
        status = spw_graph_index(&program->graph, tensor, &found);
    if (!status)
        *index = found;
    return status;
}
