/* What the command's pictures share. */
#ifndef TOOLS_SVG_H
#define TOOLS_SVG_H

#include <stdint.h>
#include <stdio.h>

/*
 * Begins a picture and its style sheet, with the classes "heading", "figures", "name", "grid" and
 * "axis" in a light and a dark theme. The caller adds its own rules, and then calls the next.
 */
void svg_begin_style(FILE *stream, int width, int height);
void svg_end_style(FILE *stream, int width, int height);

/* Writes any bytes as XML text, cut short after so many characters. */
void svg_write_text(FILE *stream, const char *text, size_t most_characters);

/* Likewise, the last part of a path. */
void svg_write_file_name(FILE *stream, const char *path);

/* One, two or five times a power of ten: the least that goes into `span` under so many times. */
uint64_t svg_round_step(uint64_t span, uint64_t most_steps);

#endif
