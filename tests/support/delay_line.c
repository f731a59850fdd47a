#include "support/delay_line.h"

#include <pthread.h>
#include <unistd.h>

#include "support/test.h"

enum { MAX_PARCELS = 4096 };

struct parcel {
    void *context, *item;
};

struct delay_line {
    uint64_t seed;
    unsigned max_delay_us;
    delivery *deliver;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool held, stopping;
    size_t count;
    struct parcel parcels[MAX_PARCELS];
};

static bool take_any(struct delay_line *line, struct parcel *parcel)
{
    pthread_mutex_lock(&line->lock);
    while ((!line->count || line->held) && !line->stopping)
        pthread_cond_wait(&line->changed, &line->lock);
    bool found = line->count;
    if (found) {
        size_t index = random_below(&line->seed, line->count);

        *parcel = line->parcels[index];
        line->parcels[index] = line->parcels[--line->count];
    }
    pthread_mutex_unlock(&line->lock);
    return found;
}

static void *run(void *argument)
{
    struct delay_line *line = argument;

    for (struct parcel parcel; take_any(line, &parcel);) {
        if (line->max_delay_us && !random_below(&line->seed, 4))
            usleep(random_below(&line->seed, line->max_delay_us));
        line->deliver(parcel.context, parcel.item);
    }
    return NULL;
}

struct delay_line *delay_line_start(uint64_t seed, unsigned max_delay_us, delivery *deliver)
{
    struct delay_line *line = calloc(1, sizeof *line);

    if (!line)
        abort();
    line->seed = seed;
    line->max_delay_us = max_delay_us;
    line->deliver = deliver;
    pthread_mutex_init(&line->lock, NULL);
    pthread_cond_init(&line->changed, NULL);
    assert_int_equal(pthread_create(&line->thread, NULL, run, line), 0);
    return line;
}

void delay_line_stop(struct delay_line *line)
{
    pthread_mutex_lock(&line->lock);
    line->stopping = true;
    pthread_cond_signal(&line->changed);
    pthread_mutex_unlock(&line->lock);
    pthread_join(line->thread, NULL);
    free(line);
}

void delay_line_put(struct delay_line *line, void *context, void *item)
{
    pthread_mutex_lock(&line->lock);
    if (line->count == MAX_PARCELS)
        abort();
    line->parcels[line->count++] = (struct parcel){context, item};
    pthread_cond_signal(&line->changed);
    pthread_mutex_unlock(&line->lock);
}

void delay_line_hold(struct delay_line *line, bool held)
{
    pthread_mutex_lock(&line->lock);
    line->held = held;
    pthread_cond_signal(&line->changed);
    pthread_mutex_unlock(&line->lock);
}
