/* A first-in, first-out queue whose links live in its members, so it never allocates. */
#ifndef SPW_BASE_QUEUE_H
#define SPW_BASE_QUEUE_H

#include <stddef.h>

struct spw_queue_link {
    struct spw_queue_link *next;
};

/* All zero is empty. */
struct spw_queue {
    struct spw_queue_link *head, *tail;
};

static inline void spw_queue_push(struct spw_queue *queue, struct spw_queue_link *link)
{
    link->next = NULL;
    if (queue->head)
        queue->tail->next = link;
    else
        queue->head = link;
    queue->tail = link;
}

static inline void spw_queue_push_front(struct spw_queue *queue, struct spw_queue_link *link)
{
    link->next = queue->head;
    if (!queue->head)
        queue->tail = link;
    queue->head = link;
}

/* NULL if the queue is empty. */
static inline struct spw_queue_link *spw_queue_pop(struct spw_queue *queue)
{
    struct spw_queue_link *link = queue->head;

    if (link)
        queue->head = link->next;
    return link;
}

#endif
