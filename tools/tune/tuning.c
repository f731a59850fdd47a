#include "tune/tuning.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/numbers.h"

const char *const knob_keys[KNOBS] = {"disk.chunk_size", "disk.queue_depth", "disk.threads",
                                      "disk.sqpoll", "disk.iopoll"};

struct value_text tuning_value(const struct tuning *tuning, enum knob knob)
{
    struct value_text value = {"auto"};
    bool is_mib = tuning->chunk_bytes % SPW_MIB == 0;

    if (knob == KNOB_CHUNK)
        snprintf(value.text, sizeof value.text, "%" PRIu64 "%c",
                 tuning->chunk_bytes / (is_mib ? SPW_MIB : SPW_KIB), is_mib ? 'M' : 'K');
    else if (knob == KNOB_SQPOLL || knob == KNOB_IOPOLL)
        snprintf(value.text, sizeof value.text, "%s",
                 (knob == KNOB_SQPOLL ? tuning->sqpoll : tuning->iopoll) ? "true" : "false");
    else if (knob == KNOB_DEPTH || tuning->threads)
        snprintf(value.text, sizeof value.text, "%" PRIu64,
                 knob == KNOB_DEPTH ? tuning->depth : tuning->threads);
    return value;
}

bool tunings_equal(const struct tuning *a, const struct tuning *b)
{
    return a->chunk_bytes == b->chunk_bytes && a->depth == b->depth && a->threads == b->threads &&
           a->sqpoll == b->sqpoll && a->iopoll == b->iopoll;
}

/* Puts the held knobs back, and adds the result if it is new and within the limits. */
static void add_rival(const struct space *space, struct tuning rival, struct rivals *rivals)
{
    const struct tuning *held = &space->defaults;

    rival.chunk_bytes = space->is_held[KNOB_CHUNK] ? held->chunk_bytes : rival.chunk_bytes;
    rival.depth = space->is_held[KNOB_DEPTH] ? held->depth : rival.depth;
    rival.threads = space->is_held[KNOB_THREADS] ? held->threads : rival.threads;
    rival.sqpoll = space->is_held[KNOB_SQPOLL] ? held->sqpoll : rival.sqpoll;
    rival.iopoll = space->is_held[KNOB_IOPOLL] ? held->iopoll : rival.iopoll;
    if (tuning_flight_bytes(&rival) >
            spw_max(space->most_flight_bytes, tuning_flight_bytes(held)) ||
        rival.threads > spw_max(space->most_threads, held->threads))
        return;
    for (size_t i = 0; i < rivals->count; i++)
        if (tunings_equal(&rivals->items[i], &rival))
            return;
    if (rivals->count < MOST_RIVALS)
        rivals->items[rivals->count++] = rival;
}

void rivals_add_threads(const struct space *space, struct rivals *rivals)
{
    static const uint64_t rings[] = {0, 2, 4, 8}, threads[SPW_COUNT(rings)] = {0, 16, 64, 8};
    struct tuning rival = rivals->items[0];

    for (size_t i = 0; i < SPW_COUNT(rings); i++) {
        rival.threads = space->has_rings ? rings[i] : threads[i];
        add_rival(space, rival, rivals);
    }
}

void rivals_add_queues(const struct space *space, struct rivals *rivals)
{
    /* Far apart at first, so that a short search still sees every region. */
    static const struct {
        uint64_t chunk_kib, depth;
    } queues[] = {
        {256, 32},  {4096, 8},  {1024, 64}, {1024, 8},   {256, 128}, {2048, 32}, {512, 16},
        {128, 64},  {2048, 16}, {512, 64},  {1024, 16},  {4096, 16}, {2048, 4},  {512, 32},
        {256, 16},  {2048, 8},  {256, 64},  {1024, 128}, {4096, 32}, {1024, 4},  {512, 128},
        {128, 128}, {256, 256}, {512, 8},   {4096, 4},   {8192, 8},
    };
    struct tuning rival = rivals->items[0];

    for (size_t i = 0; i < SPW_COUNT(queues); i++) {
        rival.chunk_bytes = queues[i].chunk_kib * SPW_KIB;
        rival.depth = queues[i].depth;
        add_rival(space, rival, rivals);
    }
}

void rivals_add_polling(const struct space *space, struct rivals *rivals)
{
    struct tuning rival = rivals->items[0];

    for (unsigned modes = 1; space->has_rings && modes < 4; modes++) {
        rival.sqpoll = modes & 1;
        rival.iopoll = modes & 2;
        add_rival(space, rival, rivals);
    }
}
