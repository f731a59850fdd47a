/* The trace format: one iteration of a program, as text. See docs/formats.md. */
#ifndef SPW_FORMAT_TRACE_H
#define SPW_FORMAT_TRACE_H

#include "plan/graph.h"

/* Adds the file's tensors and steps to an empty graph. An error starts with "PATH:LINE: ". */
int spw_trace_read(const char *path, struct spw_graph *graph);

#endif
