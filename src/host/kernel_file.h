/* The text files of /proc and /sys. Any of them may be missing, which is never an error. */
#ifndef SPW_HOST_KERNEL_FILE_H
#define SPW_HOST_KERNEL_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct spw_kernel_file {
    FILE *stream;
    char *line; /* the current one, without its newline */
    size_t capacity;
};

/* A file that cannot be opened reads as empty. */
struct spw_kernel_file spw_kernel_file_open(const char *directory, const char *name);
bool spw_kernel_file_next(struct spw_kernel_file *file);
void spw_kernel_file_close(struct spw_kernel_file *file);

/*
 * Parses the number after the word `label`, or at the start of the line if that is NULL. One in
 * "kB" comes back in bytes. False, with `value` left alone, if there is none.
 */
bool spw_kernel_parse(const char *line, const char *label, uint64_t *value);

/* The first such number in a file, or `otherwise`. */
uint64_t spw_kernel_number(const char *directory, const char *name, const char *label,
                           uint64_t otherwise);

#endif
