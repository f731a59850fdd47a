#include "cache/courier.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"

/* What is hashed and then copied stays in the CPU's cache between the two. */
#define STRIDE_BYTES (128 * SPW_KIB)

struct spw_key_text spw_key_text(struct spw_key key)
{
    const unsigned char *bytes = key.data;
    struct spw_key_text shown = {""};
    size_t length = 0, i = 0;

    for (; i < key.size_bytes && length + sizeof "\\xff..." <= sizeof shown.text; i++) {
        bool is_plain = bytes[i] >= ' ' && bytes[i] <= '~' && bytes[i] != '\\' && bytes[i] != '\'';

        length += (size_t)snprintf(shown.text + length, sizeof shown.text - length,
                                   is_plain ? "%c" : "\\x%02x", bytes[i]);
    }
    if (i < key.size_bytes)
        snprintf(shown.text + length, sizeof shown.text - length, "...");
    return shown;
}

int spw_courier_open(struct spw_courier *courier)
{
    courier->digest = spw_digest_create();
    atomic_init(&courier->awaited_count, 1);
    sem_init(&courier->arrived, 0, 0);
    return courier->digest ? 0 : -ENOMEM;
}

void spw_courier_close(struct spw_courier *courier)
{
    spw_digest_destroy(courier->digest);
    sem_destroy(&courier->arrived);
}

void spw_courier_begin(struct spw_courier *courier, struct spw_key key, uint64_t seed)
{
    courier->key = key;
    courier->blames_drive = false;
    spw_digest_begin(courier->digest, seed);
}

/* What lies together from here on. There must be more of the trail. */
static struct spw_extent stretch_of(struct spw_trail *trail)
{
    while (trail->passed_bytes == trail->extents->size_bytes) {
        trail->extents++;
        trail->passed_bytes = 0;
    }
    return (struct spw_extent){trail->extents->offset + trail->passed_bytes,
                               trail->extents->size_bytes - trail->passed_bytes};
}

static char *memory_at(uint64_t address)
{
    return (char *)(uintptr_t)address;
}

/* Moves both on by as much as lies together in each. */
static uint64_t step(struct spw_trail *from, struct spw_trail *to, uint64_t most_bytes,
                     uint64_t *from_offset, uint64_t *to_offset)
{
    struct spw_extent source = stretch_of(from), target = stretch_of(to);
    uint64_t size_bytes = spw_min(most_bytes, spw_min(source.size_bytes, target.size_bytes));

    *from_offset = source.offset;
    *to_offset = target.offset;
    from->passed_bytes += size_bytes;
    to->passed_bytes += size_bytes;
    return size_bytes;
}

void spw_courier_hash(struct spw_courier *courier, struct spw_trail from, uint64_t size_bytes)
{
    while (size_bytes) {
        struct spw_extent stretch = stretch_of(&from);
        uint64_t part_bytes = spw_min(stretch.size_bytes, size_bytes);

        spw_digest_add(courier->digest, memory_at(stretch.offset), part_bytes);
        from.passed_bytes += part_bytes;
        size_bytes -= part_bytes;
    }
}

static void arrive(struct spw_transfer *transfer)
{
    struct spw_courier *courier =
        SPW_CONTAINER(transfer, struct spw_courier_transfer, transfer)->courier;

    if (--courier->awaited_count == 0)
        sem_post(&courier->arrived);
}

/* The count has one more than was sent until now, so only the last to arrive wakes this thread. */
static int await(struct spw_courier *courier)
{
    unsigned count = courier->sent_count;

    if (--courier->awaited_count)
        while (sem_wait(&courier->arrived))
            continue;
    courier->awaited_count = 1;
    courier->sent_count = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct spw_transfer *transfer = &courier->transfers[i].transfer;

        if (!transfer->status)
            continue;
        courier->blames_drive =
            spw_is_disk_link(transfer->failed_link) && spw_fault_is_the_drives(&transfer->fault);
        return spw_mover_explain(courier->mover, transfer, spw_key_text(courier->key).text);
    }
    return 0;
}

static struct spw_endpoint endpoint_at(const struct spw_courier *courier, enum spw_tier tier,
                                       uint64_t offset)
{
    if (tier == SPW_TIER_DISK)
        return spw_endpoint_at(courier->disk, offset);
    return (struct spw_endpoint){tier, .memory = memory_at(offset)};
}

/* The last transfers are still to be awaited. After a failure there are none. */
static int send(struct spw_courier *courier, struct spw_trail *from, struct spw_trail *to,
                uint64_t size_bytes, bool is_urgent)
{
    for (uint64_t from_offset, to_offset; size_bytes;) {
        int status = courier->sent_count == SPW_COURIER_TRANSFERS ? await(courier) : 0;
        if (status)
            return status;

        struct spw_courier_transfer *sent = &courier->transfers[courier->sent_count++];
        uint64_t part_bytes = step(from, to, size_bytes, &from_offset, &to_offset);
        *sent =
            (struct spw_courier_transfer){{.from = endpoint_at(courier, from->tier, from_offset),
                                           .to = endpoint_at(courier, to->tier, to_offset),
                                           .size_bytes = part_bytes,
                                           .turn = spw_mover_take_next_turn(courier->mover),
                                           .is_hashed_after = from->tier == SPW_TIER_DISK,
                                           .done = arrive},
                                          courier};
        courier->awaited_count++;
        courier->disk_requests += from->tier == SPW_TIER_DISK || to->tier == SPW_TIER_DISK;
        spw_mover_submit(courier->mover, &sent->transfer);
        if (is_urgent)
            spw_mover_hurry(courier->mover, &sent->transfer);
        size_bytes -= part_bytes;
    }
    return 0;
}

static int carry(struct spw_courier *courier, struct spw_trail *from, struct spw_trail *to,
                 uint64_t size_bytes, bool is_urgent)
{
    int status = send(courier, from, to, size_bytes, is_urgent);

    return status ? status : await(courier);
}

static int copy(struct spw_courier *courier, struct spw_trail *from, struct spw_trail *to,
                uint64_t size_bytes, bool hashes)
{
    if (from->tier == SPW_TIER_DEVICE || to->tier == SPW_TIER_DEVICE) {
        struct spw_trail on_host = from->tier == SPW_TIER_DEVICE ? *to : *from;
        int status = carry(courier, from, to, size_bytes, false);

        if (!status && hashes)
            spw_courier_hash(courier, on_host, size_bytes);
        return status;
    }
    for (uint64_t from_offset, to_offset; size_bytes;) {
        uint64_t part_bytes =
            step(from, to, hashes ? spw_min(size_bytes, STRIDE_BYTES) : size_bytes, &from_offset,
                 &to_offset);

        memcpy(memory_at(to_offset), memory_at(from_offset), part_bytes);
        if (hashes)
            spw_digest_add(courier->digest, memory_at(to_offset), part_bytes);
        size_bytes -= part_bytes;
    }
    return 0;
}

int spw_courier_copy(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, bool hashes)
{
    /* The padding goes to disk too, and must not take along what lay there before. */
    if (to.is_padded && to.tier == SPW_TIER_HOST)
        memset(memory_at(to.extents->offset + size_bytes), 0, to.extents->size_bytes - size_bytes);
    return copy(courier, &from, &to, size_bytes, hashes);
}

/* How much of the memory, from its start, direct I/O can use. With padding, more than the size. */
static uint64_t direct_bytes(const struct spw_courier *courier, struct spw_trail memory,
                             uint64_t size_bytes)
{
    uint64_t aligned_bytes = 0;

    if (memory.tier == SPW_TIER_DEVICE)
        return 0;
    if (memory.is_padded)
        return spw_align_up(size_bytes, SPW_SECTOR_BYTES);
    if (courier->copies_aligned)
        return 0;
    while (aligned_bytes < size_bytes && aligned_bytes % SPW_SECTOR_BYTES == 0) {
        struct spw_extent stretch = stretch_of(&memory);

        if (stretch.offset % SPW_SECTOR_BYTES)
            break;
        aligned_bytes += stretch.size_bytes;
        memory.passed_bytes += stretch.size_bytes;
    }
    return spw_round_down(spw_min(aligned_bytes, size_bytes), SPW_SECTOR_BYTES);
}

int spw_courier_read(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, bool is_urgent)
{
    const struct spw_extent window = {(uintptr_t)courier->window, SPW_WINDOW_BYTES};
    const struct spw_trail start = to;
    uint64_t done_bytes = direct_bytes(courier, to, size_bytes);

    int status = carry(courier, &from, &to, done_bytes, is_urgent);
    if (!status)
        spw_courier_hash(courier, start, spw_min(done_bytes, size_bytes));
    for (; !status && done_bytes < size_bytes; done_bytes += SPW_WINDOW_BYTES) {
        uint64_t part_bytes = spw_min(size_bytes - done_bytes, SPW_WINDOW_BYTES);
        struct spw_trail filled = {SPW_TIER_HOST, .extents = &window}, emptied = filled;

        status =
            carry(courier, &from, &filled, spw_align_up(part_bytes, SPW_SECTOR_BYTES), is_urgent);
        if (!status)
            status = copy(courier, &emptied, &to, part_bytes, true);
    }
    return status;
}

int spw_courier_write(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                      uint64_t size_bytes, bool hashes)
{
    const struct spw_extent window = {(uintptr_t)courier->window, SPW_WINDOW_BYTES};
    const struct spw_trail start = from;
    uint64_t done_bytes = direct_bytes(courier, from, size_bytes);

    int status = send(courier, &from, &to, done_bytes, false);
    if (!status && hashes)
        spw_courier_hash(courier, start, spw_min(done_bytes, size_bytes));
    for (; !status && done_bytes < size_bytes; done_bytes += SPW_WINDOW_BYTES) {
        uint64_t part_bytes = spw_min(size_bytes - done_bytes, SPW_WINDOW_BYTES);
        uint64_t whole_bytes = spw_align_up(part_bytes, SPW_SECTOR_BYTES);
        struct spw_trail filled = {SPW_TIER_HOST, .extents = &window}, emptied = filled;

        memset(courier->window + part_bytes, 0, whole_bytes - part_bytes);
        status = copy(courier, &from, &filled, part_bytes, hashes);
        if (!status)
            status = carry(courier, &emptied, &to, whole_bytes, false);
    }
    return status ? status : await(courier);
}
