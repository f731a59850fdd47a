/* What a caller can ask of a runner's live tensors, and do with them. */
#include "learn/keys.h"
#include "learn/lodging.h"
#include "learn/rules.h"

int spw_runner_find(struct spw_runner *runner, spw_tensor tensor, struct spw_binding **binding)
{
    uint32_t index;
    int status = spw_keys_meet_handle(runner, tensor, &index);
    if (status)
        return status;

    *binding = &runner->bindings.items[index];
    if (!(*binding)->permits)
        return spw_fail(-ENODATA, "'%s' is not live in this frame", (*binding)->name);
    return 0;
}

int spw_runner_release(struct spw_runner *runner, spw_tensor tensor)
{
    struct spw_binding *binding;
    int status = spw_runner_find(runner, tensor, &binding);

    if (!status)
        status = spw_operand_check_release(binding->name, binding->kind);
    if (!status)
        spw_lodging_unbind(runner, binding);
    return status;
}

void *spw_runner_data(struct spw_runner *runner, spw_tensor tensor)
{
    const struct spw_mention *mention =
        &runner->episode.mentions.items[runner->step_start.mentions];
    struct spw_binding *binding;

    if (spw_runner_find(runner, tensor, &binding))
        return NULL;
    for (; mention->tensor != SPW_NONE; mention++)
        if (runner->first_handle + mention->tensor == tensor && binding->data)
            return binding->data;
    spw_set_error("step %u has no bytes of '%s'", runner->steps - 1, binding->name);
    return NULL;
}

static struct spw_tensor_extent extent_of_birth(const struct spw_runner *runner,
                                                const struct spw_birth *birth)
{
    const struct spw_slot *slot = birth->slot;
    struct spw_tensor_extent extent = {.name = runner->bindings.items[birth->tensor].name,
                                       .tensor = birth->tensor,
                                       .start = (uintptr_t)birth->memory,
                                       .size_bytes = birth->size_bytes,
                                       .room_start = (uintptr_t)birth->memory,
                                       .room_bytes = birth->size_bytes};

    if (birth->abode == SPW_IN_KEPT) {
        extent.room_bytes = slot->kept_bytes;
    } else if (birth->abode == SPW_IN_SLOT) {
        extent.room_start = (uintptr_t)runner->buffer->block + slot->offset;
        extent.room_bytes = spw_min(
            slot->buffer_bytes, spw_excess(runner->blueprint->packing.height_bytes, slot->offset));
        extent.is_untimely = runner->clock <= slot->first || runner->clock > slot->end;
    }
    return extent;
}

/* Of the bytes that a live binding is all or part of. */
static struct spw_tensor_extent extent_of_origin(const struct spw_runner *runner, uint32_t origin)
{
    if (!(origin & SPW_LASTING))
        return extent_of_birth(runner, &runner->episode.births.items[origin]);

    const struct spw_binding *lasting = &runner->bindings.items[origin & ~SPW_LASTING];
    return (struct spw_tensor_extent){.name = lasting->name,
                                      .tensor = origin & ~SPW_LASTING,
                                      .start = (uintptr_t)lasting->data,
                                      .size_bytes = lasting->size_bytes,
                                      .room_start = (uintptr_t)lasting->data,
                                      .room_bytes = lasting->kind == SPW_TENSOR_STATE
                                                        ? lasting->capacity_bytes
                                                        : lasting->size_bytes};
}

int spw_runner_list_extents(const struct spw_runner *runner, struct spw_extents *extents)
{
    int status = 0;

    for (size_t i = 0; !status && i < runner->episode.births.count; i++) {
        const struct spw_birth *birth = &runner->episode.births.items[i];

        if (birth->names && birth->size_bytes)
            status = SPW_ARRAY_PUSH(&extents->list, extent_of_birth(runner, birth));
    }
    for (uint32_t i = 0; !status && i < runner->bindings.count; i++) {
        const struct spw_binding *binding = &runner->bindings.items[i];

        if (!binding->permits || !binding->size_bytes ||
            !(binding->is_view || binding->origin & SPW_LASTING))
            continue;
        struct spw_tensor_extent extent = extent_of_origin(runner, binding->origin);
        if (binding->is_view)
            extent = spw_view_extent(&extent, binding->name, i, (uintptr_t)binding->data,
                                     binding->size_bytes);
        status = SPW_ARRAY_PUSH(&extents->list, extent);
    }
    return status;
}

/* A graph writes the same address at every launch, without asking. */
static int copy_output(struct spw_runner *runner, const struct spw_binding *output,
                       uint64_t timeout_ns, struct spw_share **share, char **data)
{
    const struct spw_birth *birth = &runner->episode.births.items[output->origin];
    struct spw_need need = {output->size_bytes, .alignment_bytes = birth->slot->alignment_bytes};
    int status = spw_lodging_take_share(runner, need, SPW_FOR_OUTPUT,
                                        &(struct spw_patience){timeout_ns, 0}, share);
    if (status)
        return status;

    *data = (*share)->block;
    return spw_lane_copy(runner->lane, *data, output->data, output->size_bytes);
}

int spw_runner_share_output(struct spw_runner *runner, const struct spw_binding *output,
                            uint64_t timeout_ns, struct spw_share **share, char **data)
{
    *data = output->data;
    if (!output->size_bytes)
        return 0;
    if (output->origin & SPW_LASTING) {
        *share = runner->bindings.items[output->origin & ~SPW_LASTING].share;
    } else {
        struct spw_birth *birth = &runner->episode.births.items[output->origin];

        if (runner->is_frozen && birth->abode != SPW_IN_POOL)
            return copy_output(runner, output, timeout_ns, share, data);
        if (birth->abode == SPW_IN_POOL && !birth->share &&
            spw_pool_share(runner->pool, birth->memory, &birth->share))
            return -ENOMEM;
        *share = spw_lodging_share_of(runner, birth);
        runner->has_shared_buffer |= birth->abode == SPW_IN_SLOT;
    }
    (*share)->owners++;
    return 0;
}
