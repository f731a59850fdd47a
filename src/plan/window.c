#include "plan/window.h"

#include <stdlib.h>

/* A run of neighbouring tiles that slides through the window. */
struct run {
    const struct spw_tile *first, *end;
    size_t length, held_count, occupant_count;
    uint64_t size_bytes;
    double eviction_cost;
    /* Its tiles with no later-vacant one behind them, so the front one is vacant last. */
    struct spw_late_tile *latest;
    size_t front, back;
};

struct price {
    double cost;
    uint64_t tie;
};

int spw_window_init(struct spw_window *window, uint64_t size_bytes)
{
    struct spw_tile *whole = spw_allocate(1, sizeof *whole);

    *window = (struct spw_window){0};
    if (!whole)
        return -ENOMEM;
    *whole = (struct spw_tile){whole, 0, size_bytes, .tensor = SPW_NONE};
    window->cursor = whole;
    window->tile_count = 1;
    return SPW_ARRAY_RESERVE(&window->scratch, 2) ? 0 : -ENOMEM;
}

void spw_window_free(struct spw_window *window)
{
    for (struct spw_tile *tile = window->cursor; window->tile_count; window->tile_count--) {
        struct spw_tile *next = tile->next;

        free(tile);
        tile = next;
    }
    free(window->scratch.items);
}

static double eviction_cost(const struct spw_tile *tile, const struct spw_window_request *request)
{
    uint64_t absence_ns = spw_excess(tile->needed_ns, request->ideal_now_ns) + 1;

    return (double)tile->eviction_ns * (double)request->thrift_ns / (double)absence_ns;
}

static void extend(struct run *run, const struct spw_window_request *request)
{
    const struct spw_tile *tile = run->end;

    run->length++;
    run->size_bytes += tile->size_bytes;
    run->held_count += tile->held;
    if (tile->tensor != SPW_NONE && !tile->held) {
        run->occupant_count++;
        run->eviction_cost += eviction_cost(tile, request);
    }
    while (run->back > run->front && run->latest[run->back - 1].vacant_ns <= tile->vacant_ns)
        run->back--;
    run->latest[run->back++] = (struct spw_late_tile){tile->offset, tile->vacant_ns};
    run->end = tile->next;
}

static void drop_first(struct run *run, const struct spw_window_request *request)
{
    const struct spw_tile *tile = run->first;

    run->length--;
    run->size_bytes -= tile->size_bytes;
    run->held_count -= tile->held;
    /* An exact zero, so that rounding errors never rank two runs that evict nothing. */
    if (tile->tensor != SPW_NONE && !tile->held)
        run->eviction_cost =
            --run->occupant_count ? run->eviction_cost - eviction_cost(tile, request) : 0;
    run->front += run->latest[run->front].offset == tile->offset;
    run->first = tile->next;
}

static struct price price_of(const struct run *run, const struct spw_window_request *request)
{
    uint64_t vacant_ns = run->latest[run->front].vacant_ns;

    /* What is only written packs low, which leaves the long-vacant space to prefetches. */
    return (struct price){(double)spw_excess(vacant_ns, request->wanted_ns) + run->eviction_cost,
                          request->is_loaded ? vacant_ns : run->first->offset};
}

struct spw_tile *spw_window_choose(struct spw_window *window,
                                   const struct spw_window_request *request)
{
    struct spw_tile *start = window->cursor, *best = NULL;
    struct run run = {.first = start, .end = start, .latest = window->scratch.items};
    struct price best_price = {0};

    for (size_t i = 0; i < window->tile_count && !(best && i >= request->starts); i++) {
        /* The ring closes where offsets fall, and no run may cross that. */
        while (!run.length ||
               (run.size_bytes < request->size_bytes && run.end->offset > run.first->offset))
            extend(&run, request);
        if (run.size_bytes >= request->size_bytes && !run.held_count) {
            struct price price = price_of(&run, request);

            if (!best || price.cost < best_price.cost ||
                (price.cost == best_price.cost && price.tie < best_price.tie)) {
                best = start;
                best_price = price;
            }
        }
        drop_first(&run, request);
        start = start->next;
    }
    return best;
}

int spw_window_claim(struct spw_window *window, struct spw_tile *first, uint64_t size_bytes)
{
    /* A search passes each tile at most twice, and this adds at most one. */
    struct spw_tile *rest = spw_allocate(1, sizeof *rest);
    if (!rest || !SPW_ARRAY_RESERVE(&window->scratch, 2 * (window->tile_count + 1))) {
        free(rest);
        return -ENOMEM;
    }

    uint64_t last_vacant_ns = first->vacant_ns;
    while (first->size_bytes < size_bytes) {
        struct spw_tile *absorbed = first->next;

        last_vacant_ns = absorbed->vacant_ns;
        first->vacant_ns = spw_max(first->vacant_ns, last_vacant_ns);
        first->size_bytes += absorbed->size_bytes;
        first->next = absorbed->next;
        window->tile_count--;
        free(absorbed);
    }
    if (first->size_bytes > size_bytes) {
        *rest = (struct spw_tile){first->next, first->offset + size_bytes,
                                  first->size_bytes - size_bytes, .tensor = SPW_NONE,
                                  .vacant_ns = last_vacant_ns};
        first->next = rest;
        first->size_bytes = size_bytes;
        window->tile_count++;
    } else {
        free(rest);
    }
    window->cursor = first->next;
    return 0;
}
