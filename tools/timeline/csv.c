#include "timeline/csv.h"

#include <inttypes.h>

#include "format/csv.h"

static void write_row(FILE *stream, const struct recording *recording, const struct event *event)
{
    static const char *const ops[] = {"place", "copy", "step", "bind"};

    fprintf(stream, "%s,%" PRIu64 ",%" PRIu64 ",", ops[event->kind], event->start_ns,
            event->end_ns);
    if (event->kind == SPW_EVENT_STEP) {
        fprintf(stream, "%" PRIu32 ",,,,,,\n", event->index);
        return;
    }
    spw_csv_write_cell(stream, recording_name(recording, event));
    fprintf(stream, ",%" PRIu64 ",%" PRIu64 ",", event->offset_bytes, event->size_bytes);
    if (event->kind == SPW_EVENT_COPY)
        fprintf(stream, "%s,%" PRIu64, spw_tier_names[event->from], event->from_offset_bytes);
    else
        putc(',', stream);
    fprintf(stream, ",%s,%" PRIu64 "\n", spw_tier_names[event->to], event->to_offset_bytes);
}

void timeline_write_csv(FILE *stream, const struct recording *recording)
{
    fputs("op,start_ns,end_ns,name,offset,bytes,from,from_offset,to,to_offset\n", stream);
    for (size_t i = 0; i < recording->events.count && !ferror(stream); i++)
        write_row(stream, recording, &recording->events.items[i]);
}
