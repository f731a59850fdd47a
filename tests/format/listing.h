/* Reads layout problems from text, and writes them back. One list is held at a time. */
#ifndef TESTS_FORMAT_LISTING_H
#define TESTS_FORMAT_LISTING_H

#include "format/layout_input.h"
#include "support/test.h"

extern struct spw_buffer_list listed;

/* Those of the latest read, each ended by a line break. */
extern char listed_notices[4096];

int list_path(const char *path, uint64_t least_alignment_bytes);

/* Gives the line that an error blames, or 0. */
unsigned long list_bytes(const char *bytes, size_t size_bytes);

/* Fails the test if it is refused. */
void list_text(const char *text);

/* The list as a layout, with each buffer after the one before. Valid until the next call. */
const char *listed_layout(void);

/* Fails the test unless `text` is read, and is then written as `layout`. */
void assert_lists_as(const char *text, const char *layout);

/* A group teardown. */
int forget_listed(void **state);

#endif
