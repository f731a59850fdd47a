/* An engine makes single attempts at reading or writing a file. io.c builds the rest on it. */
#ifndef SPW_DISK_ENGINE_H
#define SPW_DISK_ENGINE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

#include "base/array.h"
#include "base/fallback.h"
#include "base/queue.h"
#include "disk/reuse.h"

/* One of no bytes does nothing but end, which takes work to the engine's thread. */
struct spw_attempt {
    int fd;
    bool writes;
    bool is_urgent; /* it passes those that the engine has not started */
    char *memory;
    uint64_t offset, size_bytes;
    struct iovec sequel;     /* unless it is empty, a read goes on there once `memory` is full */
    struct spw_reuse *reuse; /* if set, the engine prepares the memory with it, holding no lock */
    /* Gets the bytes moved, which may be fewer, or a negative errno. No lock is held. */
    void (*ended)(struct spw_attempt *attempt, int64_t result);
    struct spw_queue_link link;
    struct iovec parts[2]; /* for a ring, whose polling thread may look at them late */
};

struct spw_engine {
    /* Thread-safe. Never blocks, allocates or calls back from within. */
    void (*submit)(struct spw_engine *engine, struct spw_attempt *attempt);
    /* Frees the engine. No attempt may be unfinished. */
    void (*stop)(struct spw_engine *engine);
    struct spw_engine_traits {
        unsigned thread_count;
        uint64_t registered_bytes; /* of the arena, from its start */
        bool sqpoll;
        bool iopoll; /* so it takes only direct I/O on its own drive */
    } traits;
};

struct spw_engine_request {
    int fd;                /* that most attempts use, or -1 */
    const char *path;      /* of that, for messages */
    unsigned depth;        /* attempts to keep in flight */
    unsigned thread_count; /* or 0 for the engine's choice */
    int node;              /* where its threads run, or SPW_NO_NODE */
    char *arena;           /* where most attempts' memory lies */
    uint64_t arena_bytes;
    bool sqpoll, iopoll;
    uint64_t command_bytes; /* with `iopoll`: the most that the drive takes unsplit */
};

/* Gives -ENOSYS, with the real cause in the message, where the kernel denies io_uring. */
int spw_uring_start(const struct spw_engine_request *request, struct spw_fallbacks *fallbacks,
                    struct spw_engine **engine);

int spw_threads_start(const struct spw_engine_request *request, struct spw_engine **engine);

/* Attempts that an engine has not started. All zero is empty. */
struct spw_attempts {
    struct spw_queue urgent, others;
};

static inline void spw_attempts_push(struct spw_attempts *attempts, struct spw_attempt *attempt)
{
    spw_queue_push(attempt->is_urgent ? &attempts->urgent : &attempts->others, &attempt->link);
}

/* NULL if there are none. */
static inline struct spw_attempt *spw_attempts_pop(struct spw_attempts *attempts)
{
    struct spw_queue_link *link =
        spw_queue_pop(attempts->urgent.head ? &attempts->urgent : &attempts->others);

    return link ? SPW_CONTAINER(link, struct spw_attempt, link) : NULL;
}

#endif
