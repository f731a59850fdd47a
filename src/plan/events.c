#include "plan/events.h"

/* What the caller lends is shown past the end of the tier that it counts as. */
static uint64_t address_of(const struct spw_audience *audience, struct spw_place place)
{
    if (place.tier == SPW_TIER_CALLER)
        return place.offset;

    uint64_t start = place.tier == SPW_TIER_HOST ? audience->staging_bytes : 0;
    if (place.segment == SPW_SEGMENT_LENT)
        return start + spw_schedule_tier_bytes(audience->schedule, place.tier, 1) + place.offset;
    return start + spw_schedule_address(audience->schedule, 0, place);
}

static struct spw_event piece_event(const struct spw_audience *audience, enum spw_event_kind kind,
                                    uint32_t tensor, struct spw_piece piece)
{
    return (struct spw_event){
        .struct_size = sizeof(struct spw_event),
        .kind = kind,
        .name = audience->schedule->graph->tensors.items[tensor].name,
        .index = tensor,
        .offset_bytes = piece.offset_bytes,
        .size_bytes = piece.size_bytes,
        .to = piece.place.tier,
        .to_offset_bytes = address_of(audience, piece.place),
    };
}

static struct spw_piece destination_of(const struct spw_op *copy)
{
    return (struct spw_piece){copy->offset_bytes, copy->size_bytes, copy->to};
}

static void tell_place(const struct spw_audience *audience, uint32_t tensor, struct spw_piece piece)
{
    struct spw_event event = piece_event(audience, SPW_EVENT_PLACE, tensor, piece);

    if (spw_kind_is_lasting(audience->schedule->graph->tensors.items[tensor].kind))
        audience->observe(audience->context, &event);
}

void spw_tell_places(const struct spw_audience *audience)
{
    const struct spw_schedule *schedule = audience->schedule;

    for (uint32_t tensor = 0; tensor < schedule->graph->tensors.count; tensor++)
        for (uint32_t i = schedule->first_homes[tensor]; i < schedule->first_homes[tensor + 1]; i++)
            tell_place(audience, tensor, schedule->homes.items[i]);
    for (size_t i = 0; i < schedule->primes.count; i++)
        tell_place(audience, schedule->primes.items[i].tensor,
                   destination_of(&schedule->primes.items[i]));
}

struct spw_event spw_copy_event(const struct spw_audience *audience, const struct spw_op *copy,
                                uint64_t iteration, struct spw_span span)
{
    struct spw_event event =
        piece_event(audience, SPW_EVENT_COPY, copy->tensor, destination_of(copy));

    event.iteration = iteration;
    event.start_ns = span.start_ns;
    event.end_ns = span.end_ns;
    event.from = copy->from.tier;
    event.from_offset_bytes = address_of(audience, copy->from);
    return event;
}

void spw_tell_step(const struct spw_audience *audience, uint32_t step, uint64_t iteration,
                   struct spw_span span)
{
    const struct spw_graph *graph = audience->schedule->graph;
    const struct spw_graph_step *told = &graph->steps.items[step];
    struct spw_event event = {sizeof event, SPW_EVENT_STEP, iteration,    span.start_ns,
                              span.end_ns,  told->name,     .index = step};

    audience->observe(audience->context, &event);
    for (uint32_t use = told->first_use; use < told->first_use + told->use_count; use++) {
        uint32_t tensor = graph->uses.items[use].tensor;
        struct spw_piece whole = {0, graph->tensors.items[tensor].size_bytes,
                                  audience->schedule->bindings[use]};

        event = piece_event(audience, SPW_EVENT_BIND, tensor, whole);
        event.iteration = iteration;
        event.start_ns = span.start_ns;
        event.end_ns = span.end_ns;
        audience->observe(audience->context, &event);
    }
}
