/* An engine makes single attempts at reading or writing a file. disk.c builds the rest on it. */
#ifndef SPW_DISK_ENGINE_H
#define SPW_DISK_ENGINE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/fallback.h"
#include "base/queue.h"

struct spw_attempt {
    int fd;
    bool writes;
    char *memory;
    uint64_t offset, size_bytes;
    /* Gets the bytes moved, which may be fewer, or a negative errno. No lock is held. */
    void (*ended)(struct spw_attempt *attempt, int64_t result);
    struct spw_queue_link link;
};

struct spw_engine {
    /* Thread-safe. Never blocks, allocates or calls back from within. */
    void (*submit)(struct spw_engine *engine, struct spw_attempt *attempt);
    /* Frees the engine. No attempt may be unfinished. */
    void (*stop)(struct spw_engine *engine);
    bool registered_buffers;
};

struct spw_engine_request {
    int fd;         /* that most attempts use, or -1 */
    unsigned depth; /* attempts to keep in flight */
    char *arena;    /* where most attempts' memory lies */
    uint64_t arena_bytes;
};

/* Gives -ENOSYS, with the real cause in the message, where the kernel denies io_uring. */
int spw_uring_start(const struct spw_engine_request *request, struct spw_fallbacks *fallbacks,
                    struct spw_engine **engine);

int spw_threads_start(const struct spw_engine_request *request, struct spw_engine **engine);

#endif
