#include "timeline/recording.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "stat.h"

/* They take 4 GiB. */
#define MOST_EVENTS (UINT64_C(1) << 26)

void recording_observe(void *context, const struct spw_event *event)
{
    struct recording *recording = context;
    struct event kept = {
        .start_ns = spw_excess(event->start_ns, recording->origin_ns),
        .end_ns = spw_excess(event->end_ns, recording->origin_ns),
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
        recording->is_cut_short =
            recording->events.count == MOST_EVENTS || SPW_ARRAY_PUSH(&recording->events, kept) != 0;
}

int recording_finish(struct recording *recording, const spw_stats *tiers, uint64_t first_steady,
                     uint64_t iteration_count)
{
    for (int tier = 0; tier < SPW_TIERS; tier++)
        recording->tier_bytes[tier] = stat_number(tiers, spw_tier_names[tier], "size_bytes");
    recording->first_steady = first_steady;
    recording->iteration_count = iteration_count;
    if (!recording->is_cut_short)
        return 0;
    return spw_fail(-ENOMEM, "there is no room for more than %zu events; ask for fewer iterations",
                    recording->events.count);
}

void recording_free(struct recording *recording)
{
    free(recording->events.items);
}

const char *recording_step_name(const struct recording *recording, uint32_t step)
{
    struct spw_step_info info = {sizeof info, .name = ""};

    spw_program_describe_step(recording->program, step, &info);
    return info.name;
}

const char *recording_name(const struct recording *recording, const struct event *event)
{
    struct spw_tensor_info info = {sizeof info, .name = ""};
    spw_tensor tensor;

    if (event->kind == SPW_EVENT_STEP)
        return recording_step_name(recording, event->index);
    spw_program_describe_tensor(recording->program, event->index, &info, &tensor);
    return info.name;
}
