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

static void wake(struct spw_convoy *convoy)
{
    sem_post(&SPW_CONTAINER(convoy, struct spw_courier, convoy)->arrived);
}

int spw_courier_open(struct spw_courier *courier, const struct spw_road *road, char *window)
{
    *courier = (struct spw_courier){.digest = spw_digest_create(),
                                    .convoy = {road, wake, .wagons = courier->wagons}};
    courier->window = window;
    spw_convoy_open(&courier->convoy);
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

void spw_courier_hash(struct spw_courier *courier, struct spw_trail from, uint64_t size_bytes)
{
    while (size_bytes) {
        struct spw_extent stretch = spw_trail_stretch(&from);
        uint64_t part_bytes = spw_min(stretch.size_bytes, size_bytes);

        spw_digest_add(courier->digest, spw_memory_at(stretch.offset), part_bytes);
        from.passed_bytes += part_bytes;
        size_bytes -= part_bytes;
    }
}

static int review(struct spw_courier *courier, const struct spw_convoy *convoy)
{
    const struct spw_transfer *failed = spw_convoy_failure(convoy);

    for (unsigned i = 0; i < convoy->count; i++) {
        const struct spw_transfer *transfer = &convoy->wagons[i].transfer;

        courier->disk_requests +=
            transfer->from.tier == SPW_TIER_DISK || transfer->to.tier == SPW_TIER_DISK;
    }
    if (!failed)
        return 0;
    courier->blames_drive =
        spw_is_disk_link(failed->failed_link) && spw_fault_is_the_drives(&failed->fault);
    return spw_mover_explain(convoy->road->mover, failed, spw_key_text(courier->key).text);
}

static int await(struct spw_courier *courier)
{
    if (!spw_convoy_close(&courier->convoy))
        while (sem_wait(&courier->arrived))
            continue;

    int status = review(courier, &courier->convoy);
    spw_convoy_open(&courier->convoy);
    return status;
}

/* The last transfers are still to be awaited. After a failure there are none. */
static int send(struct spw_courier *courier, struct spw_trail *from, struct spw_trail *to,
                uint64_t size_bytes, bool is_urgent)
{
    while (size_bytes) {
        int status = courier->convoy.count == SPW_COURIER_WAGONS ? await(courier) : 0;
        if (status)
            return status;
        size_bytes -= spw_convoy_send(&courier->convoy, from, to, size_bytes, is_urgent);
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
    while (size_bytes) {
        struct spw_stride stride =
            spw_trails_step(from, to, hashes ? spw_min(size_bytes, STRIDE_BYTES) : size_bytes);

        memcpy(spw_memory_at(stride.to_offset), spw_memory_at(stride.from_offset),
               stride.size_bytes);
        if (hashes)
            spw_digest_add(courier->digest, spw_memory_at(stride.to_offset), stride.size_bytes);
        size_bytes -= stride.size_bytes;
    }
    return 0;
}

int spw_courier_copy(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, bool hashes)
{
    /* The padding goes to disk too, and must not take along what lay there before. */
    if (to.is_padded && to.tier == SPW_TIER_HOST)
        memset(spw_memory_at(to.extents->offset + size_bytes), 0,
               to.extents->size_bytes - size_bytes);
    return copy(courier, &from, &to, size_bytes, hashes);
}

static int check_flown(struct spw_courier *courier, struct spw_trail memory, uint64_t hashed_bytes)
{
    int status = review(courier, courier->flown);

    if (!status)
        spw_courier_hash(courier, memory, hashed_bytes);
    return status;
}

int spw_courier_read(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                     uint64_t size_bytes, const atomic_bool *is_urgent)
{
    if (courier->flown)
        return check_flown(courier, to, size_bytes);

    const struct spw_extent window = {(uintptr_t)courier->window, SPW_WINDOW_BYTES};
    const struct spw_trail start = to;
    uint64_t done_bytes = spw_road_direct_bytes(courier->convoy.road, to, size_bytes);

    int status = carry(courier, &from, &to, done_bytes, *is_urgent);
    if (!status)
        spw_courier_hash(courier, start, spw_min(done_bytes, size_bytes));
    for (; !status && done_bytes < size_bytes; done_bytes += SPW_WINDOW_BYTES) {
        uint64_t part_bytes = spw_min(size_bytes - done_bytes, SPW_WINDOW_BYTES);
        struct spw_trail filled = {SPW_TIER_HOST, .extents = &window}, emptied = filled;

        status =
            carry(courier, &from, &filled, spw_align_up(part_bytes, SPW_SECTOR_BYTES), *is_urgent);
        if (!status)
            status = copy(courier, &emptied, &to, part_bytes, true);
    }
    return status;
}

int spw_courier_write(struct spw_courier *courier, struct spw_trail from, struct spw_trail to,
                      uint64_t size_bytes, bool hashes)
{
    if (courier->flown)
        return check_flown(courier, from, hashes ? size_bytes : 0);

    const struct spw_extent window = {(uintptr_t)courier->window, SPW_WINDOW_BYTES};
    const struct spw_trail start = from;
    uint64_t done_bytes = spw_road_direct_bytes(courier->convoy.road, from, size_bytes);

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
