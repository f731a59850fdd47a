#include "timeline/perfetto.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/numbers.h"
#include "json.h"
#include "stat.h"
#include "timeline/occupancy.h"
#include "timeline/stalls.h"

/* Events are printed as they go by, since there can be more than a tree of JSON should hold. */

/* Each track is a thread of one process. Those of a link are numbered on from its first. */
enum { STEP_TRACK = 2, STALL_TRACK = 3, TRACKS_PER_LINK = 100000 };

struct writer {
    FILE *stream;
    const struct recording *recording;
    SPW_ARRAY(uint64_t) free_ns[SPW_LINKS]; /* by track: when its last slice ends */
};

/* For a tensor's or a step's, which is UTF-8 without control characters. */
static void write_name(FILE *stream, const char *name)
{
    fputs(",\n{\"pid\":1,\"name\":\"", stream);
    for (; *name; name++) {
        if (*name == '"' || *name == '\\')
            putc('\\', stream);
        putc(*name, stream);
    }
    putc('"', stream);
}

/* In microseconds, and exactly, so that slices that touch never overlap. */
static void write_time(FILE *stream, const char *key, uint64_t time_ns)
{
    fprintf(stream, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, time_ns / SPW_NS_PER_US,
            time_ns % SPW_NS_PER_US);
}

static void name_track(FILE *stream, size_t track, const char *name)
{
    write_name(stream, "thread_name");
    fprintf(stream, ",\"ph\":\"M\",\"tid\":%zu,\"args\":{\"name\":\"%s\"}}", track, name);
    write_name(stream, "thread_sort_index");
    fprintf(stream, ",\"ph\":\"M\",\"tid\":%zu,\"args\":{\"sort_index\":%zu}}", track, track);
}

/* The caller adds any arguments that follow the iteration, and two closing braces. */
static void open_slice(FILE *stream, size_t track, const char *name, uint64_t start_ns,
                       uint64_t end_ns, uint32_t iteration)
{
    write_name(stream, name);
    fprintf(stream, ",\"ph\":\"X\",\"tid\":%zu", track);
    write_time(stream, "ts", start_ns);
    write_time(stream, "dur", end_ns - start_ns);
    fprintf(stream, ",\"args\":{\"iteration\":%" PRIu32, iteration);
}

/* Slices of one track must not overlap, but a real link has several copies under way. */
static int write_copy(struct writer *writer, const struct event *copy, enum spw_link link)
{
    size_t first_track = (link + 1) * (size_t)TRACKS_PER_LINK, at = 0;

    while (at < writer->free_ns[link].count && writer->free_ns[link].items[at] > copy->start_ns)
        at++;
    if (at == writer->free_ns[link].count) {
        if (SPW_ARRAY_PUSH(&writer->free_ns[link], 0))
            return -ENOMEM;
        name_track(writer->stream, first_track + at, link_labels[link]);
    }
    writer->free_ns[link].items[at] = copy->end_ns;
    open_slice(writer->stream, first_track + at, recording_name(writer->recording, copy),
               copy->start_ns, copy->end_ns, copy->iteration);
    fprintf(writer->stream,
            ",\"from\":\"%s\",\"to\":\"%s\",\"offset\":%" PRIu64 ",\"bytes\":%" PRIu64 "}}",
            spw_tier_names[copy->from], spw_tier_names[copy->to], copy->offset_bytes,
            copy->size_bytes);
    return 0;
}

static int write_events(FILE *stream, const struct recording *recording)
{
    struct writer writer = {.stream = stream, .recording = recording};
    int status = 0;

    name_track(stream, STEP_TRACK, "steps");
    for (size_t i = 0; !status && i < recording->events.count && !ferror(stream); i++) {
        const struct event *event = &recording->events.items[i];

        if (event->kind == SPW_EVENT_STEP) {
            open_slice(stream, STEP_TRACK, recording_name(recording, event), event->start_ns,
                       event->end_ns, event->iteration);
            fprintf(stream, ",\"step\":%" PRIu32 "}}", event->index);
        }
        for (enum spw_link link = 0; !status && link < SPW_LINKS; link++)
            status = event_takes_link(event, link) ? write_copy(&writer, event, link) : 0;
    }
    for (int link = 0; link < SPW_LINKS; link++)
        free(writer.free_ns[link].items);
    return status;
}

static int write_stalls(FILE *stream, const struct recording *recording)
{
    struct stalls stalls;
    int status = stalls_find(recording, &stalls);

    name_track(stream, STALL_TRACK, "stalls");
    for (size_t i = 0; !status && i < stalls.list.count; i++) {
        const struct stall *stall = &stalls.list.items[i];
        enum spw_link link = stall_link(stall);

        open_slice(stream, STALL_TRACK, link == SPW_LINKS ? "idle links" : link_labels[link],
                   stall->start_ns, stall->end_ns, stall->iteration);
        fprintf(stream, ",\"step\":%" PRIu32 "}}", stall->step);
    }
    free(stalls.list.items);
    return status;
}

static int write_counters(FILE *stream, const struct recording *recording)
{
    struct occupancy occupancy;
    int status = occupancy_find(recording, &occupancy);

    for (int tier = 0; !status && tier < SPW_TIERS; tier++) {
        for (size_t i = 0; recording->tier_bytes[tier] && i < occupancy.tiers[tier].count; i++) {
            const struct level *level = &occupancy.tiers[tier].items[i];

            write_name(stream, spw_tier_names[tier]);
            write_time(stream, "ts", level->start_ns);
            fprintf(stream, ",\"ph\":\"C\",\"args\":{\"bytes\":%" PRIu64 "}}", level->size_bytes);
        }
    }
    occupancy_free(&occupancy);
    return status;
}

int timeline_write_perfetto(FILE *stream, const struct recording *recording)
{
    json_t *name = report_string(recording->program_name);

    if (!name)
        return spw_fail_memory();
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
          "{\"pid\":1,\"name\":\"process_name\",\"ph\":\"M\",\"args\":{\"name\":",
          stream);
    json_dumpf(name, stream, JSON_ENCODE_ANY);
    json_decref(name);
    fputs("}}", stream);
    write_name(stream, "process_labels");
    fprintf(stream, ",\"ph\":\"M\",\"args\":{\"labels\":\"%s\"}}",
            recording->is_simulated ? "simulated" : "measured");

    int status = write_events(stream, recording);
    if (!status)
        status = write_stalls(stream, recording);
    if (!status)
        status = write_counters(stream, recording);
    fputs("\n]}\n", stream);
    return status;
}
