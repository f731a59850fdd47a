/* Reads a layout problem in MiniMalloc's CSV. See docs/formats.md. */
#ifndef SPW_FORMAT_LAYOUT_READER_H
#define SPW_FORMAT_LAYOUT_READER_H

#include "format/buffer_list.h"
#include "format/layout_header.h"

/* Adds the rows to an empty list. An error in them starts with "PATH:LINE: ". */
int spw_layout_read_csv(struct spw_lines *lines, struct spw_notices notices,
                        struct spw_buffer_list *list);

#endif
