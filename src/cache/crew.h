/*
 * Threads that take tasks in order, and are started as the work calls for them. A task may block on
 * I/O but never waits for another task, so crews cannot deadlock. Calls need the lock, unless they
 * say.
 */
#ifndef SPW_CACHE_CREW_H
#define SPW_CACHE_CREW_H

#include <pthread.h>

#include "base/array.h"
#include "cache/courier.h"

struct spw_task {
    /* Called with the lock, which it lets go of while it blocks. It may free the task. */
    void (*run)(struct spw_task *task, struct spw_courier *courier);
    struct spw_queue_link link;
};

struct spw_crew_request {
    const char *name;
    pthread_mutex_t *lock;
    unsigned most_threads;
    int node;
    const struct spw_road *road;
    char *windows; /* one for each thread, or NULL if they never wait for the disk */
};

/* All zero is a crew that was not started. */
struct spw_crew {
    struct spw_crew_request request;
    struct spw_queue tasks;
    struct spw_hand *hands, *idle;
    unsigned thread_count;
    bool is_stopping;
};

/* Starts the first thread, so that every task will be run. */
int spw_crew_start(struct spw_crew *crew, const struct spw_crew_request *request);

/* Without the lock. It finishes all tasks first. */
void spw_crew_stop(struct spw_crew *crew);

void spw_crew_give(struct spw_crew *crew, struct spw_task *task);

typedef bool spw_task_filter(const struct spw_task *task, const void *context);

/* Moves those that the filter picks to `taken`, in order. */
void spw_tasks_pick(struct spw_queue *tasks, spw_task_filter *filter, const void *context,
                    struct spw_queue *taken);

/* Likewise, those that have not begun. */
void spw_crew_take_back(struct spw_crew *crew, spw_task_filter *filter, const void *context,
                        struct spw_queue *taken);

static inline struct spw_task *spw_task_of(struct spw_queue_link *link)
{
    return link ? SPW_CONTAINER(link, struct spw_task, link) : NULL;
}

#endif
