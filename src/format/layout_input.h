/* Reads a layout problem from a CSV file or from a trace, whichever the contents turn out to be. */
#ifndef SPW_FORMAT_LAYOUT_INPUT_H
#define SPW_FORMAT_LAYOUT_INPUT_H

#include "format/layout_reader.h"
#include "format/trace.h"

/* The file is opened before its kind is known, so CSV has a trace's limits on bytes. */
#define SPW_LAYOUT_MAX_FILE_BYTES SPW_TRACE_MAX_FILE_BYTES

/*
 * Fills in `list`, which the caller frees even after a failure. A least alignment of 0 is 1 for
 * CSV, and the runtime's for a trace. An error in the file starts with its path.
 */
int spw_layout_read_input(const char *path, uint64_t least_alignment_bytes,
                          struct spw_notices notices, struct spw_buffer_list *list);

#endif
