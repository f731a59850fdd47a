/*
 * Reads a text file or a pipe line by line, however it was saved: UTF-8 or UTF-16, with or without
 * a byte order mark, with LF, CRLF or CR, and with or without a last line ending.
 */
#ifndef SPW_BASE_LINES_H
#define SPW_BASE_LINES_H

#include <stddef.h>
#include <stdint.h>

struct spw_lines;

enum spw_encoding { SPW_UTF8, SPW_UTF16_LITTLE, SPW_UTF16_BIG };

/* Of a file that starts with these two bytes. */
enum spw_encoding spw_tell_encoding(uint8_t first, uint8_t second);

/* `path` must outlive the reader. Every message, here and below, starts with it. */
int spw_lines_open(const char *path, size_t max_line_bytes, uint64_t max_file_bytes,
                   struct spw_lines **lines);

/* The same for the contents of `path` when they are in memory, where they must stay. */
int spw_lines_open_bytes(const char *path, const char *bytes, size_t size_bytes,
                         size_t max_line_bytes, uint64_t max_file_bytes, struct spw_lines **lines);

void spw_lines_close(struct spw_lines *lines);

/*
 * Gives the next line without its ending, or NULL after the last. The caller may change it, and it
 * lasts until the next call. UTF-16 becomes UTF-8; other bytes are passed on unchecked, but for
 * NUL.
 */
int spw_lines_next(struct spw_lines *lines, char **line);

/* Has the next call give the latest line again. There must be one, and it must be unchanged. */
void spw_lines_put_back(struct spw_lines *lines);

/* Of the latest line, counted from 1. An empty file has line 1. */
uint64_t spw_lines_number(const struct spw_lines *lines);

/* Puts "PATH:LINE: " in front of the error message. */
void spw_lines_blame(const struct spw_lines *lines, uint64_t line_number);

#endif
