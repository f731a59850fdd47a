#include "cache/crew.h"

#include <stdlib.h>

#include "base/thread.h"
#include "host/node.h"

struct spw_hand {
    struct spw_crew *crew;
    pthread_t thread;
    pthread_cond_t called;
    bool is_idle;
    struct spw_hand *next, *next_idle;
    struct spw_courier courier;
};

/* The latest to have gone idle is called first, since its stack and window are still cached. */
static void idle(struct spw_hand *hand)
{
    struct spw_crew *crew = hand->crew;

    hand->is_idle = true;
    hand->next_idle = crew->idle;
    crew->idle = hand;
    while (hand->is_idle)
        pthread_cond_wait(&hand->called, crew->request.lock);
}

static bool call_idle(struct spw_crew *crew)
{
    struct spw_hand *hand = crew->idle;

    if (!hand)
        return false;
    crew->idle = hand->next_idle;
    hand->is_idle = false;
    pthread_cond_signal(&hand->called);
    return true;
}

static void *work(void *argument)
{
    struct spw_hand *hand = argument;
    struct spw_crew *crew = hand->crew;

    spw_node_run_on(crew->request.node);
    pthread_mutex_lock(crew->request.lock);
    while (crew->tasks.head || !crew->is_stopping) {
        struct spw_task *task = spw_task_of(spw_queue_pop(&crew->tasks));

        if (!task) {
            idle(hand);
            continue;
        }
        task->run(task, &hand->courier);
        spw_mover_stop_expecting(crew->request.road->mover);
    }
    pthread_mutex_unlock(crew->request.lock);
    return NULL;
}

static int hire(struct spw_crew *crew)
{
    const struct spw_crew_request *request = &crew->request;
    struct spw_hand *hand = spw_allocate(1, sizeof *hand);
    if (!hand)
        return -ENOMEM;

    hand->crew = crew;
    hand->called = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    char *window =
        request->windows ? request->windows + crew->thread_count * SPW_WINDOW_BYTES : NULL;
    int status = spw_courier_open(&hand->courier, request->road, window);
    if (!status)
        status = spw_thread_start(&hand->thread, request->name, work, hand);
    if (status) {
        spw_courier_close(&hand->courier);
        free(hand);
        return status;
    }
    hand->next = crew->hands;
    crew->hands = hand;
    crew->thread_count++;
    return 0;
}

int spw_crew_start(struct spw_crew *crew, const struct spw_crew_request *request)
{
    *crew = (struct spw_crew){.request = *request};
    return hire(crew);
}

void spw_crew_stop(struct spw_crew *crew)
{
    if (!crew->request.lock)
        return;
    pthread_mutex_lock(crew->request.lock);
    crew->is_stopping = true;
    while (call_idle(crew))
        continue;
    pthread_mutex_unlock(crew->request.lock);

    for (struct spw_hand *hand = crew->hands, *next; hand; hand = next) {
        next = hand->next;
        pthread_join(hand->thread, NULL);
        spw_courier_close(&hand->courier);
        free(hand);
    }
}

void spw_crew_give(struct spw_crew *crew, struct spw_task *task)
{
    spw_mover_expect(crew->request.road->mover);
    spw_queue_push(&crew->tasks, &task->link);
    /* If no more can be started, those that there are do the work. */
    if (!call_idle(crew) && crew->thread_count < crew->request.most_threads && !crew->is_stopping)
        hire(crew);
}

void spw_tasks_pick(struct spw_queue *tasks, spw_task_filter *filter, const void *context,
                    struct spw_queue *taken)
{
    struct spw_queue kept = {0};

    for (struct spw_task *task; (task = spw_task_of(spw_queue_pop(tasks)));)
        spw_queue_push(filter(task, context) ? taken : &kept, &task->link);
    *tasks = kept;
}

void spw_crew_take_back(struct spw_crew *crew, spw_task_filter *filter, const void *context,
                        struct spw_queue *taken)
{
    struct spw_queue unbegun = {0};

    spw_tasks_pick(&crew->tasks, filter, context, &unbegun);
    for (struct spw_queue_link *link; (link = spw_queue_pop(&unbegun));) {
        spw_queue_push(taken, link);
        spw_mover_stop_expecting(crew->request.road->mover);
    }
}
