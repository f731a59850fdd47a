#include "support/text_file.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/test.h"

struct text_file text_file_from_bytes(const void *bytes, size_t size_bytes)
{
    struct text_file file = {.fd = memfd_create("text", MFD_CLOEXEC)};

    assert_true(file.fd >= 0);
    assert_int_equal(write(file.fd, bytes, size_bytes), size_bytes);
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}

struct text_file text_file_from(const char *text)
{
    return text_file_from_bytes(text, strlen(text));
}

void text_file_close(struct text_file *file)
{
    assert_int_equal(close(file->fd), 0);
}

unsigned long blamed_line(const char *path)
{
    const char *message = spw_last_error();
    size_t length = strlen(path);
    char *end;

    if (strncmp(message, path, length) != 0 || message[length] != ':')
        fail_now("\"%s\" does not start with %s", message, path);
    unsigned long line = strtoul(message + length + 1, &end, 10);
    if (!line || strncmp(end, ": ", 2) != 0 || !end[2])
        fail_now("\"%s\" lacks a line or a cause", message);
    return line;
}

static size_t damage_once(uint64_t *seed, char *text, size_t size_bytes, size_t room_bytes)
{
    static const char syntax[] = "\n\r\t =,#;:[]\"'.-+e09\xc2\xa0\xe2\xff";
    size_t at = random_below(seed, size_bytes);
    size_t span = spw_min(1 + random_below(seed, 24), size_bytes - at);

    switch (random_below(seed, 8)) {
    case 0:
        return at;
    case 1:
        text[at] = (char)random_next(seed);
        return size_bytes;
    case 2:
    case 3:
        memmove(text + at, text + at + span, size_bytes - at - span);
        return size_bytes - span;
    case 4:
        span = spw_min(span, room_bytes - size_bytes);
        memmove(text + at + span, text + at, size_bytes - at);
        return size_bytes + span;
    default:
        text[at] = syntax[random_below(seed, sizeof syntax)];
        return size_bytes;
    }
}

size_t damage_text(uint64_t *seed, char *text, size_t size_bytes, size_t room_bytes)
{
    for (uint64_t left = 1 + random_below(seed, 3); left && size_bytes; left--)
        size_bytes = damage_once(seed, text, size_bytes, room_bytes);
    return size_bytes;
}

void shared_data_path(const char *name, char path[PATH_MAX])
{
    const char *folder = getenv("SPILLWAY_DATA");

    snprintf(path, PATH_MAX, "%s/%s", folder && *folder ? folder : "../shared/data", name);
    if (access(path, R_OK))
        skip();
}
