/* Declaring a program, and reading the declaration back. */
#include "base/sized.h"
#include "format/trace.h"
#include "format/trace_writer.h"
#include "runtime/recorder.h"

/* The structs' first published sizes. They only grow. */
enum { FIRST_TENSOR_INFO_BYTES = 48, FIRST_STEP_INFO_BYTES = 56 };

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
