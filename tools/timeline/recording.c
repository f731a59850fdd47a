#include "timeline/recording.h"

#include <stdlib.h>

#include "base/error.h"

void recording_observe(void *context, const struct spw_event *event)
{
    struct recording *recording = context;
    struct event kept = {
        .start_ns = event->start_ns,
        .end_ns = event->end_ns,
        .offset_bytes = event->offset_bytes,
        .size_bytes = event->size_bytes,
        .from_offset_bytes = event->from_offset_bytes,
        .to_offset_bytes = event->to_offset_bytes,
        .index = (uint32_t)event->index,
        .iteration = (uint32_t)event->iteration,
        .kind = (uint8_t)event->kind,
        .from = (uint8_t)event->from,
        .to = (uint8_t)event->to,
    };

    if (event->kind > (recording->keeps_bindings ? SPW_EVENT_BIND : SPW_EVENT_STEP))
        return;
    if (!recording->is_cut_short)
        recording->is_cut_short = SPW_ARRAY_PUSH(&recording->events, kept) != 0;
}

int recording_check(const struct recording *recording)
{
    if (!recording->is_cut_short)
        return 0;
    return spw_fail(-ENOMEM,
                    "there is no memory for more than %zu events; ask for fewer iterations",
                    recording->events.count);
}

void recording_free(struct recording *recording)
{
    free(recording->events.items);
}

const char *recording_step_name(const struct recording *recording, uint32_t step)
{
    struct spw_step_info info = {sizeof info, .name = ""};

    spw_program_get_step(recording->program, step, &info);
    return info.name;
}

const char *recording_name(const struct recording *recording, const struct event *event)
{
    struct spw_tensor_info info = {sizeof info, .name = ""};
    spw_tensor tensor;

    if (event->kind == SPW_EVENT_STEP)
        return recording_step_name(recording, event->index);
    spw_program_get_tensor(recording->program, event->index, &info, &tensor);
    return info.name;
}

const char *place_name(enum spw_tier tier)
{
    return tier < SPW_TIERS ? spw_tier_names[tier] : "caller";
}
