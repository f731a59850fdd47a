/* The record of what the machine could not give. No downgrade is silent. */
#ifndef SPW_BASE_FALLBACK_H
#define SPW_BASE_FALLBACK_H

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum { SPW_MAX_FALLBACKS = 16 };

/* Any thread may add to it, and read it without the lock. */
struct spw_fallbacks {
    bool strict;
    void (*log)(void *context, const char *message);
    void *log_context;
    pthread_mutex_t lock;
    _Atomic size_t count;
    struct {
        const char *topic;
        char message[SPW_MESSAGE_BYTES];
    } entries[SPW_MAX_FALLBACKS];
};

/*
 * Records and logs a fallback and returns 0, or in strict mode fails with -ENOTSUP. `topic` is a
 * static string such as "host.pages", and its first message is kept. A message gives the cause and
 * the remedy.
 */
int spw_fallback(struct spw_fallbacks *fallbacks, const char *topic, const char *format, ...)
    SPW_PRINTF(3);

/* The same for a choice that the options left open, which even strict mode allows. */
void spw_fallback_note(struct spw_fallbacks *fallbacks, const char *topic, const char *message);

#endif
