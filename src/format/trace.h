/* The trace format: one iteration of a program, as text. See docs/formats.md. */
#ifndef SPW_FORMAT_TRACE_H
#define SPW_FORMAT_TRACE_H

#include "base/lines.h"
#include "plan/graph.h"

#define SPW_TRACE_MAX_LINE_BYTES (16 * SPW_MIB)
#define SPW_TRACE_MAX_LINES (1u << 24) /* twice what the most tensors and steps take */
#define SPW_TRACE_MAX_FILE_BYTES SPW_GIB

/*
 * Adds the file's tensors and steps to an empty graph, which after a failure is only good for
 * freeing. An error starts with "PATH:LINE: ", or with "PATH: " if no line was read.
 */
int spw_trace_read(const char *path, struct spw_graph *graph);

/* The same for a file that is already open. */
int spw_trace_read_lines(struct spw_lines *lines, struct spw_graph *graph);

/* Whether this is a trace's header, of any version. */
bool spw_trace_starts_here(const char *line);

#endif
