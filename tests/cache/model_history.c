#include "cache/model_history.h"

void history_begin(struct history *history)
{
    *history = (struct history){.lock = PTHREAD_MUTEX_INITIALIZER};
    for (unsigned key = 0; key < MOST_KEYS; key++) {
        history_called(history, key, history_add(history, key, NO_VERSION, 0));
        history_ended(history, key, 0, true);
    }
}

void history_end(struct history *history)
{
    for (unsigned key = 0; key < MOST_KEYS; key++)
        free(history->changes[key].items);
}

uint64_t history_tick(struct history *history)
{
    pthread_mutex_lock(&history->lock);
    uint64_t tick = ++history->clock;
    pthread_mutex_unlock(&history->lock);
    return tick;
}

size_t history_add(struct history *history, unsigned key, model_version version, uint64_t batch)
{
    struct change change = {version, batch, UINT64_MAX, UINT64_MAX, UINT64_MAX};

    pthread_mutex_lock(&history->lock);
    size_t number = history->changes[key].count;
    if (SPW_ARRAY_PUSH(&history->changes[key], change))
        abort();
    pthread_mutex_unlock(&history->lock);
    return number;
}

void history_called(struct history *history, unsigned key, size_t number)
{
    pthread_mutex_lock(&history->lock);
    history->changes[key].items[number].called = ++history->clock;
    pthread_mutex_unlock(&history->lock);
}

void history_ended(struct history *history, unsigned key, size_t number, bool took_effect)
{
    pthread_mutex_lock(&history->lock);
    struct change *changes = history->changes[key].items, *change = &changes[number];

    change->ended = ++history->clock;
    if (!took_effect)
        change->stale = 0;
    for (struct change *other = changes; took_effect && other < change; other++)
        if (other->ended < change->batch || other->batch == change->batch)
            other->stale = spw_min(other->stale, change->ended);
    pthread_mutex_unlock(&history->lock);
}

uint64_t history_versions(struct history *history, unsigned key, uint64_t since)
{
    uint64_t versions = 0;

    pthread_mutex_lock(&history->lock);
    for (size_t i = 0; i < history->changes[key].count; i++)
        if (history->changes[key].items[i].stale > since)
            versions |= UINT64_C(1) << history->changes[key].items[i].version;
    pthread_mutex_unlock(&history->lock);
    return versions;
}

bool history_is_quiet(struct history *history, unsigned key, uint64_t since)
{
    bool is_quiet = true;

    pthread_mutex_lock(&history->lock);
    for (size_t i = 0; i < history->changes[key].count; i++)
        is_quiet &= history->changes[key].items[i].called < since;
    pthread_mutex_unlock(&history->lock);
    return is_quiet;
}
