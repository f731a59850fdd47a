#include "store/tape.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/test.h"

enum { MOST_EVENTS = 8192, PIECE_BYTES = 512 };

struct event {
    enum { WRITE, SYNC, LENGTH } kind;
    uint64_t offset, size_bytes; /* the offset is a new length, or how many events a sync covers */
    char *data;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const char *path;
    ino_t inode;
    _Atomic bool is_running;
    size_t count, failing;
    struct event events[MOST_EVENTS];
} tape;

__typeof__(pwrite) __real_pwrite;
__typeof__(fdatasync) __real_fdatasync;
__typeof__(ftruncate) __real_ftruncate;
__typeof__(fallocate) __real_fallocate;

void tape_free(void)
{
    while (tape.count)
        free(tape.events[--tape.count].data);
}

void tape_start(const char *path)
{
    struct stat file;

    tape_free();
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_size, 0);
    tape.path = path;
    tape.inode = file.st_ino;
    tape.failing = SIZE_MAX;
    tape.is_running = true;
}

void tape_fail_at(size_t position)
{
    tape.failing = position;
}

size_t tape_position(void)
{
    pthread_mutex_lock(&lock);
    size_t count = tape.count;
    pthread_mutex_unlock(&lock);
    return count;
}

size_t tape_stop(void)
{
    tape.is_running = false;
    return tape_position();
}

static bool is_taped(int fd)
{
    struct stat file;

    return tape.is_running && !fstat(fd, &file) && file.st_ino == tape.inode;
}

static int play(int fd, const struct event *event)
{
    if (event->kind == LENGTH)
        return __real_ftruncate(fd, (off_t)event->offset);
    if (event->kind == SYNC)
        return 0;
    return __real_pwrite(fd, event->data, event->size_bytes, (off_t)event->offset) < 0 ? -1 : 0;
}

static int record(int fd, struct event event)
{
    pthread_mutex_lock(&lock);
    bool fails = tape.count == tape.failing;

    if (fails)
        event = event.kind == WRITE
                    ? (struct event){WRITE, event.offset, event.size_bytes / 2, event.data}
                    : (struct event){.kind = SYNC};
    if (tape.count == MOST_EVENTS || play(fd, &event))
        abort();
    tape.events[tape.count++] = event;
    pthread_mutex_unlock(&lock);
    errno = EIO;
    return fails ? -1 : 0;
}

ssize_t __wrap_pwrite(int fd, const void *data, size_t size_bytes, off_t offset)
{
    if (!is_taped(fd))
        return __real_pwrite(fd, data, size_bytes, offset);

    char *copy = malloc(size_bytes);
    if (!copy)
        abort();
    memcpy(copy, data, size_bytes);
    return record(fd, (struct event){WRITE, offset, size_bytes, copy}) ? -1 : (ssize_t)size_bytes;
}

int __wrap_fdatasync(int fd)
{
    if (!is_taped(fd))
        return __real_fdatasync(fd);

    struct event sync = {.kind = SYNC, .offset = tape_position()};
    /* Invites other threads' writes, which it does not cover. */
    usleep(20);
    return record(fd, sync);
}

int __wrap_ftruncate(int fd, off_t length)
{
    return is_taped(fd) ? record(fd, (struct event){.kind = LENGTH, .offset = length})
                        : __real_ftruncate(fd, length);
}

int __wrap_fallocate(int fd, int mode, off_t offset, off_t length)
{
    return is_taped(fd) ? __wrap_ftruncate(fd, offset + length)
                        : __real_fallocate(fd, mode, offset, length);
}

/* The file grows as it would have, whichever pieces arrive. */
static void play_torn(int fd, const struct event *write, uint64_t *seed)
{
    if ((uint64_t)lseek(fd, 0, SEEK_END) < write->offset + write->size_bytes)
        assert_int_equal(__real_ftruncate(fd, write->offset + write->size_bytes), 0);
    for (uint64_t at = 0; at < write->size_bytes; at += PIECE_BYTES) {
        struct event piece = {WRITE, write->offset + at, PIECE_BYTES, write->data + at};

        if (random_below(seed, 8))
            assert_int_equal(play(fd, &piece), 0);
    }
}

void tape_cut(size_t position, enum tape_fate fate, uint64_t *seed)
{
    int fd = open(tape.path, O_WRONLY | O_TRUNC);
    size_t durable_count = 0;

    for (size_t i = 0; i < position; i++)
        if (tape.events[i].kind == SYNC)
            durable_count = spw_max(durable_count, tape.events[i].offset);
    for (size_t i = 0; i < position; i++) {
        const struct event *event = &tape.events[i];

        if (i >= durable_count && fate == TAPE_TORN && event->kind == WRITE)
            play_torn(fd, event, seed);
        else if (i < durable_count || fate == TAPE_ALL_KEPT ||
                 (fate == TAPE_LAST_KEPT && i + 1 == position) ||
                 (fate >= TAPE_SOME_KEPT && random_below(seed, 2)))
            assert_int_equal(play(fd, event), 0);
    }
    close(fd);
}
