/* Writes a graph as a trace. See docs/formats.md. */
#ifndef SPW_FORMAT_TRACE_WRITER_H
#define SPW_FORMAT_TRACE_WRITER_H

#include "plan/graph.h"

/*
 * Replaces the file whole or not at all. The format has neither views nor alignments, so a use of
 * a view is written as what it means for its source. A graph without steps, or past a limit of
 * the reader, gives -EINVAL. An error starts with "PATH: ".
 */
int spw_trace_write(const char *path, const struct spw_graph *graph);

#endif
