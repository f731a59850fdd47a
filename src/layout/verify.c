#include "layout/verify.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/bitset.h"
#include "base/error.h"
#include "base/numbers.h"
#include "base/sort.h"

/*
 * A sweep through time. What is live is apart, so a newcomer that overlaps any of it overlaps a
 * neighbour by address.
 */
struct sweep {
    const struct spw_holding *holdings;
    const uint64_t *offsets;
    size_t count;                      /* of holdings that have an offset */
    struct spw_keyed *by_address;      /* a holding's place here is its rank */
    struct spw_keyed *births, *deaths; /* of ranks */
    struct spw_bitset live;
};

static int check_offset(const struct spw_declared_buffer *buffer, size_t number, uint64_t offset)
{
    const char *fault = NULL;

    if (offset > UINT64_MAX - buffer->size_bytes)
        fault = "ends past 64 bits";
    else if (buffer->alignment_bytes > 1 && offset % buffer->alignment_bytes)
        fault = "is not aligned";
    else if (buffer->offset_kind == SPW_OFFSET_FIXED && offset != buffer->offset_bytes)
        fault = "is fixed elsewhere";
    if (!fault)
        return 0;
    return spw_fail(-EINVAL, "buffer %zu, at offset %" PRIu64 ", %s", number, offset, fault);
}

static const struct spw_holding *ranked(const struct sweep *sweep, uint32_t rank)
{
    return &sweep->holdings[sweep->by_address[rank].index];
}

static void sort_events(struct sweep *sweep, size_t holding_count)
{
    for (uint32_t i = 0; i < holding_count; i++) {
        uint64_t offset = sweep->offsets[sweep->holdings[i].buffer];

        if (offset != SPW_NO_OFFSET)
            sweep->by_address[sweep->count++] =
                (struct spw_keyed){offset + sweep->holdings[i].from_bytes, i};
    }
    spw_sort(sweep->by_address, sweep->count);
    for (uint32_t rank = 0; rank < sweep->count; rank++) {
        sweep->births[rank] = (struct spw_keyed){spw_signed_key(ranked(sweep, rank)->lower), rank};
        sweep->deaths[rank] = (struct spw_keyed){spw_signed_key(ranked(sweep, rank)->upper), rank};
    }
    spw_sort(sweep->births, sweep->count);
    spw_sort(sweep->deaths, sweep->count);
}

static int check_apart(const struct sweep *sweep, uint32_t lower_rank, uint32_t upper_rank,
                       size_t culprits[2])
{
    if (lower_rank == SPW_NO_MEMBER || upper_rank == SPW_NO_MEMBER)
        return 0;
    const struct spw_holding *a = ranked(sweep, lower_rank);
    uint64_t address = sweep->by_address[upper_rank].key;
    if (sweep->by_address[lower_rank].key + (a->to_bytes - a->from_bytes) <= address)
        return 0;

    const struct spw_holding *b = ranked(sweep, upper_rank);
    culprits[0] = spw_min(a->buffer, b->buffer);
    culprits[1] = spw_max(a->buffer, b->buffer);
    return spw_fail(-EINVAL, "buffers %zu and %zu overlap at address %" PRIu64 " and time %" PRId64,
                    culprits[0], culprits[1], address, a->lower > b->lower ? a->lower : b->lower);
}

static int find_overlap(struct sweep *sweep, size_t culprits[2])
{
    const struct spw_keyed *death = sweep->deaths;

    for (size_t i = 0; i < sweep->count; i++) {
        uint32_t rank = sweep->births[i].index;

        for (; death->key <= sweep->births[i].key; death++)
            spw_bitset_remove(&sweep->live, death->index);
        if (check_apart(sweep, spw_bitset_below(&sweep->live, rank), rank, culprits) ||
            check_apart(sweep, rank, spw_bitset_above(&sweep->live, rank), culprits))
            return -EINVAL;
        spw_bitset_add(&sweep->live, rank);
    }
    return 0;
}

int spw_verify_offsets(const struct spw_buffers *buffers, const uint64_t *offsets,
                       size_t culprits[2])
{
    for (size_t i = 0; i < buffers->list.count; i++) {
        if (offsets[i] != SPW_NO_OFFSET && check_offset(&buffers->list.items[i], i, offsets[i])) {
            culprits[0] = culprits[1] = i;
            return -EINVAL;
        }
    }

    size_t count = buffers->holdings.count;
    struct sweep sweep = {
        .holdings = buffers->holdings.items,
        .offsets = offsets,
        .by_address = spw_sortable(count),
        .births = spw_sortable(count),
        .deaths = spw_sortable(count),
    };
    int status = sweep.by_address && sweep.births && sweep.deaths
                     ? spw_bitset_init(&sweep.live, (uint32_t)count)
                     : -ENOMEM;
    if (!status) {
        sort_events(&sweep, count);
        status = find_overlap(&sweep, culprits);
    }
    spw_bitset_free(&sweep.live);
    free(sweep.by_address);
    free(sweep.births);
    free(sweep.deaths);
    return status;
}
