/* Writes a layout in MiniMalloc's CSV. See docs/formats.md. */
#ifndef SPW_FORMAT_LAYOUT_WRITER_H
#define SPW_FORMAT_LAYOUT_WRITER_H

#include <stdio.h>

#include "format/buffer_list.h"

/* Takes an offset for each buffer. A failure shows in the stream's error flag. */
void spw_layout_write_csv(FILE *stream, const struct spw_buffer_list *list,
                          const uint64_t *offsets_bytes);

#endif
