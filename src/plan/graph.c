#include "plan/graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/names.h"
#include "base/thread.h"
#include "base/units.h"

const char *const spw_tensor_kind_names[] = {"temp", "input", "output", "const", "state", NULL};

void spw_graph_init(struct spw_graph *graph)
{
    *graph = (struct spw_graph){
        .generation = (uint32_t)spw_mix(spw_now_ns() ^ spw_mix((uintptr_t)graph)) | 1,
        .alignment_bytes = SPW_MIN_ALIGNMENT,
    };
}

void spw_graph_free(struct spw_graph *graph)
{
    for (size_t i = 0; i < graph->tensors.count; i++)
        free(graph->tensors.items[i].name);
    for (size_t i = 0; i < graph->steps.count; i++)
        free(graph->steps.items[i].name);
    free(graph->tensors.items);
    free(graph->steps.items);
    free(graph->uses.items);
    free(graph->listed.items);
    spw_name_index_free(&graph->by_name);
}

int spw_graph_index(const struct spw_graph *graph, spw_tensor tensor, uint32_t *index)
{
    if (tensor >> 32 != graph->generation || (uint32_t)tensor >= graph->tensors.count)
        return spw_fail(-EINVAL, "%#" PRIx64 " is not a tensor of this program", tensor);
    *index = (uint32_t)tensor;
    return 0;
}

static const char *tensor_name(const void *graph, uint32_t index)
{
    return ((const struct spw_graph *)graph)->tensors.items[index].name;
}

spw_tensor spw_graph_find(const struct spw_graph *graph, const char *name)
{
    uint32_t index;

    if (!spw_name_index_find(&graph->by_name, name, tensor_name, graph, &index))
        return 0;
    return spw_graph_handle(graph, index);
}

static int resolve_view(const struct spw_graph *graph, const struct spw_tensor_info *info,
                        struct spw_graph_tensor *view)
{
    uint32_t index;
    int status = spw_graph_index(graph, info->view_of, &index);
    if (status)
        return spw_fail(status, "view '%s': %s", info->name, spw_last_error());

    const struct spw_graph_tensor *source = &graph->tensors.items[index];
    if (info->view_offset_bytes > source->size_bytes ||
        info->size_bytes > source->size_bytes - info->view_offset_bytes)
        return spw_fail(-EINVAL, "view '%s' ends past the %" PRIu64 " bytes of '%s'", info->name,
                        source->size_bytes, source->name);
    view->kind = source->kind;
    view->storage = source->storage;
    view->storage_offset = source->storage_offset + info->view_offset_bytes;
    return 0;
}

static int check_tensor(const struct spw_graph *graph, const struct spw_tensor_info *info)
{
    int status = spw_name_check("tensor", info->name);
    uint32_t alignment = info->alignment_bytes;

    if (status)
        return status;
    if (spw_graph_find(graph, info->name))
        return spw_fail(-EINVAL, "tensor '%s' is declared twice", info->name);
    if (info->kind > SPW_TENSOR_STATE)
        return spw_fail(-EINVAL, "tensor '%s' has the unknown kind %u", info->name, info->kind);
    if (alignment > SPW_SECTOR_BYTES || (alignment & (alignment - 1)))
        return spw_fail(-EINVAL, "tensor '%s': alignment %u is not a power of two up to 4096",
                        info->name, alignment);
    if (graph->tensors.count == SPW_MAX_TENSORS)
        return spw_fail(-EINVAL, "tensor '%s' is past the limit of %u tensors", info->name,
                        SPW_MAX_TENSORS);
    if (!info->view_of && info->size_bytes > SPW_MAX_TOTAL_BYTES - graph->total_bytes)
        return spw_fail(-EINVAL, "tensor '%s' takes the program past the limit of %s in all",
                        info->name, SPW_SIZE(SPW_MAX_TOTAL_BYTES));
    return 0;
}

int spw_graph_add_tensor(struct spw_graph *graph, const struct spw_tensor_info *info,
                         spw_tensor *tensor)
{
    uint32_t index = (uint32_t)graph->tensors.count;
    struct spw_graph_tensor added = {
        .size_bytes = info->size_bytes,
        .kind = (enum spw_tensor_kind)info->kind,
        .alignment_bytes = info->alignment_bytes,
        .storage = index,
        .first_step = SPW_NONE,
        .last_step = SPW_NONE,
    };

    int status = check_tensor(graph, info);
    if (!status && info->view_of)
        status = resolve_view(graph, info, &added);
    if (status)
        return status;
    if (!SPW_ARRAY_RESERVE(&graph->tensors, 1) || !spw_name_index_reserve(&graph->by_name))
        return -ENOMEM;
    added.name = strdup(info->name);
    if (!added.name)
        return spw_fail_memory();

    graph->tensors.items[graph->tensors.count++] = added;
    spw_name_index_add(&graph->by_name, added.name, index);
    graph->total_bytes += info->view_of ? 0 : info->size_bytes;
    graph->alignment_bytes = (uint32_t)spw_max(graph->alignment_bytes, info->alignment_bytes);
    *tensor = spw_graph_handle(graph, index);
    return 0;
}

static bool is_unborn(const struct spw_graph_tensor *storage)
{
    return storage->first_step == SPW_NONE &&
           (storage->kind == SPW_TENSOR_TEMP || storage->kind == SPW_TENSOR_OUTPUT);
}

/* Appends to `uses` what listing `handle` as read or written means for its storage. */
static int resolve_use(const struct spw_graph *graph, spw_tensor handle, bool writes,
                       struct spw_use *uses, uint32_t *use_count)
{
    uint32_t index;
    int status = spw_graph_index(graph, handle, &index);
    if (status)
        return status;

    const struct spw_graph_tensor *tensor = &graph->tensors.items[index];
    const struct spw_graph_tensor *storage = &graph->tensors.items[tensor->storage];
    if (writes && tensor->kind == SPW_TENSOR_CONST)
        return spw_fail(-EINVAL, "it writes '%s', which is const; declare that as state",
                        tensor->name);
    if (!tensor->size_bytes)
        return 0;
    if (!writes && is_unborn(storage))
        return spw_fail(-EINVAL, "it reads the %s '%s' before any step has written it",
                        spw_tensor_kind_names[tensor->kind], tensor->name);

    /* The rest of a source must survive a write through its view. */
    bool keeps_rest = tensor != storage && !is_unborn(storage);
    uses[(*use_count)++] = (struct spw_use){tensor->storage, !writes || keeps_rest, writes};
    return 0;
}

static int by_tensor(const void *a, const void *b)
{
    return spw_compare(((const struct spw_use *)a)->tensor, ((const struct spw_use *)b)->tensor);
}

uint32_t spw_graph_find_use(const struct spw_graph *graph, uint32_t step, uint32_t storage)
{
    const struct spw_graph_step *found = &graph->steps.items[step];
    const struct spw_use wanted = {.tensor = storage};
    const struct spw_use *use = bsearch(&wanted, &graph->uses.items[found->first_use],
                                        found->use_count, sizeof wanted, by_tensor);

    return use ? (uint32_t)(use - graph->uses.items) : SPW_NONE;
}

/* Sorts the uses and leaves one for each tensor. Returns how many. */
static uint32_t merge_uses(struct spw_use *uses, uint32_t count)
{
    uint32_t merged = 0;

    qsort(uses, count, sizeof *uses, by_tensor);
    for (uint32_t i = 0; i < count; i++) {
        if (merged && uses[merged - 1].tensor == uses[i].tensor) {
            uses[merged - 1].reads |= uses[i].reads;
            uses[merged - 1].writes |= uses[i].writes;
        } else {
            uses[merged++] = uses[i];
        }
    }
    return merged;
}

static int check_step(const struct spw_graph *graph, const struct spw_step_info *info)
{
    uint64_t room = SPW_MAX_USES - graph->listed.count;

    if ((info->read_count && !info->reads) || (info->write_count && !info->writes))
        return spw_fail(-EINVAL, "it has a count of tensors but no list");
    if (graph->steps.count == SPW_MAX_STEPS)
        return spw_fail(-EINVAL, "it is past the limit of %u steps", SPW_MAX_STEPS);
    if (info->read_count > room || info->write_count > room - info->read_count)
        return spw_fail(-EINVAL, "it is past the limit of %u reads and writes", SPW_MAX_USES);
    if (info->duration_ns > SPW_MAX_TOTAL_NS - graph->total_ns)
        return spw_fail(-EINVAL, "it takes the program past the limit of %" PRIu64 " s in all",
                        SPW_MAX_TOTAL_NS / SPW_NS_PER_S);
    return 0;
}

/* Builds the step in the arrays' spare room, where a failure leaves no trace. */
static int draft_step(struct spw_graph *graph, const struct spw_step_info *info,
                      struct spw_graph_step *step)
{
    int status = check_step(graph, info);
    if (status)
        return status;

    size_t count = info->read_count + info->write_count;
    if (!SPW_ARRAY_RESERVE(&graph->steps, 1) || !SPW_ARRAY_RESERVE(&graph->uses, count + 1) ||
        !SPW_ARRAY_RESERVE(&graph->listed, count + 1))
        return -ENOMEM;

    *step = (struct spw_graph_step){
        .duration_ns = info->duration_ns,
        .first_use = (uint32_t)graph->uses.count,
        .first_listed = (uint32_t)graph->listed.count,
        .read_count = (uint32_t)info->read_count,
        .write_count = (uint32_t)info->write_count,
    };
    struct spw_use *uses = &graph->uses.items[step->first_use];
    for (size_t i = 0; i < count; i++) {
        bool writes = i >= info->read_count;
        spw_tensor handle = writes ? info->writes[i - info->read_count] : info->reads[i];

        graph->listed.items[step->first_listed + i] = handle;
        status = resolve_use(graph, handle, writes, uses, &step->use_count);
        if (status)
            return status;
    }
    step->use_count = merge_uses(uses, step->use_count);
    step->name = strdup(info->name);
    return step->name ? 0 : spw_fail_memory();
}

int spw_graph_add_step(struct spw_graph *graph, const struct spw_step_info *info)
{
    struct spw_graph_step step;
    uint32_t index = (uint32_t)graph->steps.count;

    int status = spw_name_check("step", info->name);
    if (status)
        return status;
    status = draft_step(graph, info, &step);
    if (status)
        return spw_fail(status, "step '%s': %s", info->name, spw_last_error());

    for (uint32_t i = 0; i < step.use_count; i++) {
        const struct spw_use *use = &graph->uses.items[step.first_use + i];
        struct spw_graph_tensor *tensor = &graph->tensors.items[use->tensor];

        if (tensor->first_step == SPW_NONE) {
            tensor->first_step = index;
            tensor->starts_with_read = use->reads;
        }
        tensor->last_step = index;
    }
    graph->steps.items[graph->steps.count++] = step;
    graph->uses.count += step.use_count;
    graph->listed.count += step.read_count + step.write_count;
    graph->total_ns += step.duration_ns;
    return 0;
}
