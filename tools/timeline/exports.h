/* The files that `run` and `schedule` can write. */
#ifndef TOOLS_TIMELINE_EXPORTS_H
#define TOOLS_TIMELINE_EXPORTS_H

#include "flags.h"
#include "output.h"
#include "timeline/recording.h"

enum export { EXPORT_TIMELINE, EXPORT_PERFETTO, EXPORT_SVG, EXPORT_METRICS, EXPORTS };

/* Those before the metrics are made from a recording. */
enum { RECORDED_EXPORTS = EXPORT_METRICS };

extern const struct flag export_flags[EXPORTS];

struct exports {
    const char *paths[EXPORTS]; /* NULL for those that are not wanted */
    const char *config_path;    /* the command's, or NULL */
    struct output outputs[EXPORTS];
};

/* Finds out early whether the files can be written. */
int exports_prepare(struct exports *exports);

/* Fails if they would replace each other, the config, the trace if any, or a JSON report. */
int exports_check(const struct exports *exports, const char *trace_path, bool wants_json);

/* This, and writing, are about those that are made from a recording. */
bool exports_are_wanted(const struct exports *exports);

/* Standard output, unless a file goes there. */
FILE *exports_report_stream(const struct exports *exports);

int exports_write(const struct exports *exports, const struct recording *recording);

#endif
