#include "bench/pool_replay.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/sort.h"
#include "base/text.h"
#include "base/units.h"
#include "bytes_text.h"
#include "command.h"
#include "pool/unbacked.h"

/* The most that an unbacked pool can have, so that its size never changes a placement. */
#define RANGE_BYTES (UINT64_C(1) << 62)

struct replay {
    const struct spw_buffer_list *list;
    spw_pool *pool;
    struct spw_keyed *births, *deaths; /* by time, then in the list's order */
    void **blocks;                     /* of each buffer, while it lives */
    uint64_t live_bytes;
    struct pool_usage usage;
};

static bool is_empty(const struct spw_listed_buffer *buffer)
{
    return buffer->size_bytes == 0 || buffer->lower == buffer->upper;
}

/* The largest power of two that divides the buffer's alignment. */
static uint64_t usable_alignment(const struct spw_listed_buffer *buffer)
{
    return buffer->alignment_bytes & -buffer->alignment_bytes;
}

static void notice(size_t buffer_count, const char *what)
{
    char message[SPW_MESSAGE_BYTES];

    if (buffer_count == 0)
        return;
    snprintf(message, sizeof message, "%zu buffer%s %s", buffer_count,
             buffer_count == 1 ? " has" : "s have", what);
    command_notice(NULL, message);
}

void pool_replay_explain(const struct spw_buffer_list *list)
{
    size_t empty_count = 0, odd_alignment_count = 0, gapped_count = 0;

    for (size_t i = 0; i < list->buffers.count; i++) {
        const struct spw_listed_buffer *buffer = &list->buffers.items[i];
        size_t gap_count;

        if (is_empty(buffer)) {
            empty_count++;
            continue;
        }
        spw_buffer_list_gaps(list, i, &gap_count);
        gapped_count += gap_count > 0;
        odd_alignment_count += usable_alignment(buffer) != buffer->alignment_bytes;
    }
    notice(empty_count, "no bytes or no lifetime; the replay leaves such buffers out");
    notice(odd_alignment_count, "an alignment that is no power of two; the pool is asked for the "
                                "largest one that divides it");
    notice(list->fixed_count, "a fixed offset, which is ignored; a pool chooses its own");
    notice(gapped_count, "gaps, which are ignored; a block is held whole until it is freed");
}

static int sort_events(struct replay *replay)
{
    const struct spw_buffer_list *list = replay->list;
    size_t count = 0;

    replay->births = spw_sortable(list->buffers.count);
    replay->deaths = spw_sortable(list->buffers.count);
    replay->blocks = spw_allocate(list->buffers.count, sizeof *replay->blocks);
    if (!replay->births || !replay->deaths || !replay->blocks)
        return -ENOMEM;

    for (uint32_t i = 0; i < list->buffers.count; i++) {
        const struct spw_listed_buffer *buffer = &list->buffers.items[i];

        if (is_empty(buffer))
            continue;
        replay->births[count] = (struct spw_keyed){spw_signed_key(buffer->lower), i};
        replay->deaths[count++] = (struct spw_keyed){spw_signed_key(buffer->upper), i};
    }
    spw_sort(replay->births, count);
    spw_sort(replay->deaths, count);
    replay->usage.block_count = count;
    return 0;
}

static int allocate(struct replay *replay, uint32_t index)
{
    const struct spw_listed_buffer *buffer = &replay->list->buffers.items[index];
    struct spw_allocation request = {.struct_size = sizeof request,
                                     .alignment_bytes = usable_alignment(buffer)};
    struct pool_usage *usage = &replay->usage;
    uint64_t allocated_bytes;

    /* With any larger one, the footprint would only show where the range happens to start. */
    if (request.alignment_bytes > SPW_UNBACKED_START)
        return spw_fail(-E2BIG, "its alignment of %s is past the limit of %s for a replay",
                        BYTES(buffer->alignment_bytes), SPW_SIZE(SPW_UNBACKED_START));

    int status =
        spw_pool_allocate(replay->pool, buffer->size_bytes, &request, &replay->blocks[index]);
    if (status == -E2BIG || status == -ETIMEDOUT)
        return spw_fail(-E2BIG, "its %s do not fit in a range of 2^62 bytes, with %s live",
                        BYTES(buffer->size_bytes), BYTES(replay->live_bytes));
    if (!status)
        status = spw_pool_block_size(replay->pool, replay->blocks[index], NULL, &allocated_bytes);
    if (status)
        return status;

    uint64_t offset_bytes = (uintptr_t)replay->blocks[index] - SPW_UNBACKED_START;
    replay->live_bytes += buffer->size_bytes;
    usage->footprint_bytes = spw_max(usage->footprint_bytes, offset_bytes + allocated_bytes);
    usage->peak_live_bytes = spw_max(usage->peak_live_bytes, replay->live_bytes);
    return 0;
}

static int release(struct replay *replay, uint32_t index)
{
    void *block = replay->blocks[index];

    replay->blocks[index] = NULL;
    replay->live_bytes -= replay->list->buffers.items[index].size_bytes;
    return spw_pool_free(replay->pool, block);
}

static int run_events(struct replay *replay)
{
    const struct spw_keyed *birth = replay->births, *death = replay->deaths;
    uint64_t count = replay->usage.block_count;

    while (death < replay->deaths + count) {
        bool frees = birth == replay->births + count || death->key <= birth->key;
        uint32_t index = frees ? (death++)->index : (birth++)->index;
        int status = frees ? release(replay, index) : allocate(replay, index);

        if (status)
            return spw_fail(status, "%s %s: %s", replay->list->is_from_trace ? "tensor" : "id",
                            SPW_QUOTE(spw_buffer_list_id(replay->list, index)), spw_last_error());
    }
    return 0;
}

static int run_in_new_pool(struct replay *replay)
{
    int status = spw_pool_open_unbacked(RANGE_BYTES, &replay->pool);
    if (status)
        return status;

    status = run_events(replay);
    /* After a failure, a leak report would take the place of its message. */
    for (size_t i = 0; status && i < replay->list->buffers.count; i++)
        spw_pool_free(replay->pool, replay->blocks[i]);

    int closing_status = spw_pool_close(replay->pool);
    return status ? status : closing_status;
}

int pool_replay(const struct spw_buffer_list *list, struct pool_usage *usage)
{
    struct replay replay = {.list = list};
    int status = sort_events(&replay);

    if (!status)
        status = run_in_new_pool(&replay);
    *usage = replay.usage;
    free(replay.births);
    free(replay.deaths);
    free(replay.blocks);
    return status;
}
