#include "base/relay.h"

#include "base/thread.h"

struct progress {
    const struct spw_relay *relay;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    uint64_t started, finished;
    bool has_run[SPW_MAX_RELAY_LAG];
    bool ended;
};

static void finish_in_order(struct progress *progress)
{
    const struct spw_relay *relay = progress->relay;

    while (!progress->ended && progress->has_run[progress->finished % relay->lag]) {
        uint64_t job = progress->finished++;

        progress->has_run[job % relay->lag] = false;
        progress->ended = !relay->finish(relay->context, job);
        if (!progress->ended)
            relay->prepare(relay->context, job + relay->lag);
        pthread_cond_broadcast(&progress->changed);
    }
}

static void *work(void *argument)
{
    struct progress *progress = argument;
    const struct spw_relay *relay = progress->relay;

    pthread_mutex_lock(&progress->lock);
    while (!progress->ended) {
        if (progress->started == progress->finished + relay->lag) {
            pthread_cond_wait(&progress->changed, &progress->lock);
            continue;
        }
        uint64_t job = progress->started++;
        pthread_mutex_unlock(&progress->lock);
        relay->run(relay->context, job);
        pthread_mutex_lock(&progress->lock);
        progress->has_run[job % relay->lag] = true;
        finish_in_order(progress);
    }
    pthread_mutex_unlock(&progress->lock);
    return NULL;
}

void spw_relay_run(const struct spw_relay *relay)
{
    struct progress progress = {
        .relay = relay,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    pthread_t threads[SPW_MAX_RELAY_THREADS];
    unsigned count = 0;

    for (uint64_t job = 0; job < relay->lag; job++)
        relay->prepare(relay->context, job);
    while (count + 1 < relay->thread_count &&
           !spw_thread_start(&threads[count], "spw-relay", work, &progress))
        count++;
    work(&progress);
    while (count)
        pthread_join(threads[--count], NULL);
    pthread_cond_destroy(&progress.changed);
    pthread_mutex_destroy(&progress.lock);
}
