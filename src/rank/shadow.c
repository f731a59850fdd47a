#include "rank/shadow.h"

#include <math.h>
#include <stddef.h>

#include "base/numbers.h"

/* A span is closed at this share of the cache, which is how exact the shadow is. */
enum { RESOLUTION = SPW_SHADOW_SPANS / 4 };

/* The share of all uses that may be lost against LRU. */
#define ALLOWANCE 0.004

/* Credit that is never risked: losses come a run at a time, and a short life cannot absorb one. */
#define RESERVE 24

/*
 * Each key that LRU holds and the cache does not can cost one hit. With no more of them than there
 * is credit, the allowance is never exceeded. Most do not return, so with experience there may be
 * some times as many.
 */
enum { MOST_LEVERAGE = 12, TICKS_PER_LEVERAGE = 3000 };

/*
 * Whether a key returns is known only after a lifetime of LRU's, so experience is counted in those
 * too: a large cache has seen many ticks, and no outcome, by its first eviction.
 */
#define UNLEVERED_LIVES 1.5
#define LEVERAGE_PER_LIFE 2

/* Old gains excuse only so much, so that a change of traffic is answered soon. */
#define MOST_CREDIT(blocks) (2 * (double)(blocks) + 1024)

/* NULL if LRU would have evicted the keys of that time. */
static struct spw_span *span_at(struct spw_shadow *shadow, uint64_t time)
{
    struct spw_span *span = &shadow->spans[shadow->first];

    if (shadow->first == shadow->end || time < span->start)
        return NULL;
    for (uint32_t count = shadow->end - shadow->first; count > 1; count -= count / 2)
        span += span[count / 2].start <= time ? count / 2 : 0;
    return span->keys ? span : NULL;
}

/* Any two neighbours that are left hold more than `most_keys`, so half of the spans come free. */
static void merge_spans(struct spw_shadow *shadow)
{
    uint64_t most_keys = shadow->keys / RESOLUTION + 1;
    struct spw_span *last = shadow->spans;

    *last = shadow->spans[shadow->first];
    for (uint32_t i = shadow->first + 1; i < shadow->end; i++) {
        struct spw_span span = shadow->spans[i];

        if (last->keys + span.keys > most_keys) {
            *++last = span;
        } else {
            last->keys += span.keys;
            last->absent += span.absent;
        }
    }
    shadow->first = 0;
    shadow->end = (uint32_t)(last - shadow->spans) + 1;
}

static void shrink_to(struct spw_shadow *shadow, uint64_t blocks)
{
    for (; shadow->end - shadow->first > 1; shadow->first++) {
        const struct spw_span *oldest = &shadow->spans[shadow->first];

        if (shadow->keys - oldest->keys < blocks)
            break;
        shadow->keys -= oldest->keys;
        shadow->absent -= oldest->absent;
    }
}

void spw_shadow_enter(struct spw_shadow *shadow, uint64_t now, uint64_t blocks)
{
    if (shadow->first == shadow->end || shadow->spans[shadow->end - 1].keys > blocks / RESOLUTION) {
        if (shadow->end == SPW_SHADOW_SPANS)
            merge_spans(shadow);
        shadow->spans[shadow->end++] = (struct spw_span){.start = now};
    }
    shadow->spans[shadow->end - 1].keys++;
    shadow->keys++;
    shrink_to(shadow, blocks);
    if (shadow->credit < MOST_CREDIT(blocks))
        shadow->credit += ALLOWANCE;
    else
        shadow->credit = MOST_CREDIT(blocks);
}

/* Gives whether LRU would have had the key. */
static bool leave(struct spw_shadow *shadow, uint64_t last_use, bool is_present)
{
    struct spw_span *span = span_at(shadow, last_use);

    if (!span)
        return false;
    span->keys--;
    shadow->keys--;
    if (!is_present && span->absent) {
        span->absent--;
        shadow->absent--;
    }
    return true;
}

void spw_shadow_return(struct spw_shadow *shadow, uint64_t last_use, bool is_present, bool is_hit)
{
    shadow->credit += is_hit - leave(shadow, last_use, is_present);
}

void spw_shadow_evict(struct spw_shadow *shadow, uint64_t last_use, uint64_t blocks)
{
    struct spw_span *span = span_at(shadow, last_use);

    if (span) {
        span->absent++;
        shadow->absent++;
    }
    shrink_to(shadow, blocks);
}

void spw_shadow_delete(struct spw_shadow *shadow, uint64_t last_use)
{
    leave(shadow, last_use, true);
}

uint64_t spw_shadow_reach(const struct spw_shadow *shadow, uint64_t now)
{
    return now - shadow->spans[shadow->first].start;
}

static double leverage(const struct spw_shadow *shadow, uint64_t now)
{
    double lives = (double)now / (double)(spw_shadow_reach(shadow, now) + 1);
    double by_lives = 1 + LEVERAGE_PER_LIFE * fmax(lives - UNLEVERED_LIVES, 0);

    return fmin(by_lives, (double)spw_min(1 + now / TICKS_PER_LEVERAGE, MOST_LEVERAGE));
}

bool spw_shadow_allows_risk(const struct spw_shadow *shadow, uint64_t now)
{
    return (double)(shadow->absent + 1) <= leverage(shadow, now) * (shadow->credit - RESERVE);
}
