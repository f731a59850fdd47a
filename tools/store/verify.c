#include "store/verify.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/numbers.h"
#include "base/sort.h"
#include "base/thread.h"
#include "progress.h"

#define WINDOW_BYTES (8 * SPW_MIB)
#define BRIDGED_GAP_BYTES (64 * SPW_KIB) /* reading this much costs less than another request */

/* A part of the space for blocks, in memory. */
struct window {
    char *data;
    uint64_t start, end;
};

struct reader {
    const struct store_contents *contents;
    struct spw_digest *digest;
    struct window sweep;  /* moves up the disk, over the first extent of each block */
    struct window detour; /* for the others */
    uint64_t careful_end; /* a read up to here has failed, so blocks below are read one by one */
};

static const struct spw_extent *extents_of(const struct store_contents *contents, size_t index)
{
    return &contents->extents.items[contents->blocks.items[index].first_extent];
}

/* Gives an errno. */
static int fill(struct window *window, const struct spw_store_facts *facts, uint64_t start,
                uint64_t end)
{
    for (window->start = window->end = start; window->end < end;) {
        ssize_t got_bytes = pread(facts->fd, window->data + (window->end - start),
                                  end - window->end, (off_t)(facts->blocks.offset + window->end));

        if (got_bytes <= 0)
            return got_bytes ? errno : EIO;
        window->end += (uint64_t)got_bytes;
    }
    return 0;
}

/* Reads a piece of a block's first extent, together with the blocks that follow closely. */
static int sweep(struct reader *reader, size_t index, uint64_t start, uint64_t end)
{
    const struct store_contents *contents = reader->contents;
    uint64_t far_end = end;

    if (start >= reader->sweep.start && end <= reader->sweep.end)
        return 0;
    while (++index < contents->blocks.count && start >= reader->careful_end) {
        const struct spw_extent *next = extents_of(contents, index);

        if (next->offset > far_end + BRIDGED_GAP_BYTES ||
            next->offset + next->size_bytes > start + WINDOW_BYTES)
            break;
        far_end = next->offset + next->size_bytes;
    }

    int error = fill(&reader->sweep, &contents->facts, start, far_end);
    if (!error || far_end == end)
        return error;
    reader->careful_end = far_end;
    return fill(&reader->sweep, &contents->facts, start, end);
}

/* Gives an errno. */
static int digest_block(struct reader *reader, size_t index)
{
    const struct store_contents *contents = reader->contents;
    const struct stored_block *block = &contents->blocks.items[index];
    const struct spw_extent *extents = extents_of(contents, index);
    uint64_t left_bytes = block->size_bytes;

    spw_digest_begin(reader->digest,
                     spw_key_seed(spw_space_seed(&contents->facts.spaces[block->space]),
                                  contents->keys.items + block->key_start, block->key_bytes));
    for (uint32_t i = 0; i < block->extent_count; i++) {
        const struct window *window = i ? &reader->detour : &reader->sweep;
        uint64_t last_end = extents[i].offset + extents[i].size_bytes;

        for (uint64_t start = extents[i].offset; start < last_end; start += WINDOW_BYTES) {
            uint64_t end = spw_min(start + WINDOW_BYTES, last_end);
            uint64_t piece_bytes = spw_min(end - start, left_bytes);
            int error = i ? fill(&reader->detour, &contents->facts, start, end)
                          : sweep(reader, index, start, end);

            if (error)
                return error;
            spw_digest_add(reader->digest, window->data + (start - window->start), piece_bytes);
            left_bytes -= piece_bytes;
        }
    }
    return 0;
}

static void read_blocks(struct reader *reader, struct store_verdict *verdict)
{
    struct progress progress = progress_start(0);
    size_t count = reader->contents->blocks.count;

    for (size_t index = 0; index < count; index++) {
        const struct stored_block *block = &reader->contents->blocks.items[index];

        progress_show(&progress, 0, "block", index, count);
        int error = digest_block(reader, index);
        if (!error && spw_digest_end(reader->digest) == block->checksum)
            continue;
        if (verdict->damaged_count < MOST_NAMED_BLOCKS)
            verdict->damaged[verdict->damaged_count] = (struct damaged_block){block, error};
        verdict->damaged_count++;
    }
    progress_clear(&progress);
}

static int add_up_gaps(const struct store_contents *contents, uint64_t *free_bytes)
{
    struct spw_keyed *order = spw_sortable(contents->extents.count);
    uint64_t end = 0;

    if (!order)
        return -ENOMEM;
    for (size_t i = 0; i < contents->extents.count; i++)
        order[i] = (struct spw_keyed){contents->extents.items[i].offset, (uint32_t)i};
    spw_sort(order, contents->extents.count);
    for (size_t i = 0; i < contents->extents.count; i++) {
        *free_bytes += spw_excess(order[i].key, end);
        end = spw_max(end, order[i].key + contents->extents.items[order[i].index].size_bytes);
    }
    *free_bytes += spw_excess(contents->facts.blocks.size_bytes, end);
    free(order);
    return 0;
}

int store_verify(const struct store_contents *contents, struct store_verdict *verdict)
{
    const struct spw_store_facts *facts = &contents->facts;
    char *memory = aligned_alloc(SPW_SECTOR_BYTES, 2 * WINDOW_BYTES);
    struct reader reader = {.contents = contents, .digest = spw_digest_create()};
    uint64_t start_ns = spw_now_ns();

    *verdict = (struct store_verdict){0};
    int status =
        memory && reader.digest ? add_up_gaps(contents, &verdict->free_bytes) : spw_fail_memory();
    if (!status) {
        reader.sweep.data = memory;
        reader.detour.data = memory + WINDOW_BYTES;
        read_blocks(&reader, verdict);
    }
    verdict->time_ns = spw_now_ns() - start_ns;
    verdict->is_sound =
        !verdict->damaged_count && !facts->damaged_pages && !facts->lost_records &&
        contents->total.used_bytes + verdict->free_bytes == facts->blocks.size_bytes;
    spw_digest_destroy(reader.digest);
    free(memory);
    return status;
}
