/* Files for readers to read. They live in memory, so a failed test leaves nothing behind. */
#ifndef TESTS_SUPPORT_TEXT_FILE_H
#define TESTS_SUPPORT_TEXT_FILE_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

struct text_file {
    int fd;
    char path[32];
};

struct text_file text_file_from_bytes(const void *bytes, size_t size_bytes);
struct text_file text_file_from(const char *text);
void text_file_close(struct text_file *file);

/* Fails the test unless the error message starts with "PATH:LINE: ". Gives the line. */
unsigned long blamed_line(const char *path);

/* Changes, drops, repeats or cuts off some bytes. Gives the new size, at most `room_bytes`. */
size_t damage_text(uint64_t *seed, char *text, size_t size_bytes, size_t room_bytes);

/* The path of `name` under SPILLWAY_DATA, or under ../shared/data. Skips the test if absent. */
void shared_data_path(const char *name, char path[PATH_MAX]);

#endif
