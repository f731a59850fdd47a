#include "cache/flights.h"

#include <stdlib.h>

/* A block in more pieces goes by courier, a few at a time. */
enum { MOST_WAGONS = 256 };

struct flight {
    struct spw_task check;
    struct spw_task *task;
    struct spw_flights *flights;
    struct spw_convoy convoy;
    struct spw_wagon wagons[];
};

int spw_flights_start(struct spw_flights *flights, const struct spw_crew_request *request)
{
    struct spw_crew_request own = *request;

    *flights = (struct spw_flights){request->lock, .lock = PTHREAD_MUTEX_INITIALIZER};
    own.lock = &flights->lock;
    pthread_mutex_lock(&flights->lock);
    int status = spw_crew_start(&flights->checkers, &own);
    pthread_mutex_unlock(&flights->lock);
    return status;
}

static void check(struct spw_task *task, struct spw_courier *courier)
{
    struct flight *flight = SPW_CONTAINER(task, struct flight, check);
    struct spw_flights *flights = flight->flights;

    pthread_mutex_unlock(&flights->lock);
    courier->flown = &flight->convoy;
    pthread_mutex_lock(flights->task_lock);
    flight->task->run(flight->task, courier);
    pthread_mutex_unlock(flights->task_lock);
    free(flight);
    pthread_mutex_lock(&flights->lock);
}

static void arrive(struct spw_convoy *convoy)
{
    struct flight *flight = SPW_CONTAINER(convoy, struct flight, convoy);
    struct spw_flights *flights = flight->flights;

    pthread_mutex_lock(&flights->lock);
    spw_crew_give(&flights->checkers, &flight->check);
    pthread_mutex_unlock(&flights->lock);
}

static unsigned count_wagons(struct spw_trail from, struct spw_trail to, uint64_t size_bytes)
{
    unsigned count = 0;

    for (; size_bytes && count <= MOST_WAGONS; count++)
        size_bytes -= spw_trails_step(&from, &to, size_bytes).size_bytes;
    return count;
}

struct spw_convoy *spw_flight_launch(struct spw_flights *flights, struct spw_task *task,
                                     struct spw_trail from, struct spw_trail to,
                                     uint64_t size_bytes, bool is_urgent)
{
    const struct spw_road *road = flights->checkers.request.road;
    uint64_t left_bytes =
        spw_road_direct_bytes(road, from.tier == SPW_TIER_DISK ? to : from, size_bytes);
    unsigned count = left_bytes < size_bytes ? 0 : count_wagons(from, to, left_bytes);
    if (!count || count > MOST_WAGONS)
        return NULL;

    struct flight *flight = malloc(sizeof *flight + count * sizeof *flight->wagons);
    if (!flight)
        return NULL;
    *flight =
        (struct flight){{.run = check}, task, flights, {road, arrive, .wagons = flight->wagons}};
    spw_convoy_open(&flight->convoy);
    while (left_bytes)
        left_bytes -= spw_convoy_send(&flight->convoy, &from, &to, left_bytes, is_urgent);
    if (spw_convoy_close(&flight->convoy))
        arrive(&flight->convoy);
    return &flight->convoy;
}
