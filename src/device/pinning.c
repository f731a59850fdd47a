#include "device/pinning.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/units.h"
#include "spillway.h"

/* Pieces are multiples of this, so that no two share a page. */
#define PIECE_UNIT_BYTES (2 * SPW_MIB)

/* Keeps the pieces that were accepted when it halves, since pinning them again takes long. */
static int pin_pieces(struct spw_pinning *pinning, const struct spw_driver *driver,
                      uint64_t size_bytes)
{
    uint64_t piece_bytes = size_bytes;

    for (uint64_t pinned_bytes = 0; pinned_bytes < size_bytes;) {
        if (!SPW_ARRAY_RESERVE(&pinning->piece_ends, 1))
            return -ENOMEM;
        piece_bytes = spw_min(piece_bytes, size_bytes - pinned_bytes);

        int status = driver->pin((void *)(pinning->base + pinned_bytes), piece_bytes);
        if (!status) {
            pinned_bytes += piece_bytes;
            pinning->piece_ends.items[pinning->piece_ends.count++] = pinning->base + pinned_bytes;
        } else if (piece_bytes > PIECE_UNIT_BYTES) {
            piece_bytes = spw_round_up(piece_bytes / 2, PIECE_UNIT_BYTES);
        } else {
            return spw_fail(status, "the driver took %s and no more: %s", SPW_SIZE(pinned_bytes),
                            spw_last_error());
        }
    }
    return 0;
}

int spw_pinning_open(struct spw_pinning *pinning, const struct spw_device_context *context,
                     void *base, uint64_t size_bytes)
{
    int status = context->driver->check_pinning(context->index);
    if (status)
        return status;

    pinning->base = (uintptr_t)base;
    status = pin_pieces(pinning, context->driver, size_bytes);
    if (status)
        spw_pinning_close(pinning, context);
    return status;
}

void spw_pinning_close(struct spw_pinning *pinning, const struct spw_device_context *context)
{
    uintptr_t start = pinning->base;

    for (size_t i = 0; i < pinning->piece_ends.count; i++) {
        context->driver->unpin((void *)start);
        start = pinning->piece_ends.items[i];
    }
    free(pinning->piece_ends.items);
    *pinning = (struct spw_pinning){0};
}

uint64_t spw_pinning_bytes_to_edge(const struct spw_pinning *pinning, const void *host)
{
    uintptr_t address = (uintptr_t)host;
    size_t low = 0, high = pinning->piece_ends.count;

    if (address < pinning->base)
        return pinning->base - address;
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (pinning->piece_ends.items[middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < pinning->piece_ends.count ? pinning->piece_ends.items[low] - address : UINT64_MAX;
}

int spw_pinning_copy(const struct spw_pinning *pinning, const struct spw_device_context *context,
                     const struct spw_device_copy *copy, void *stream)
{
    const char *host = copy->direction == SPW_TO_DEVICE ? copy->from : copy->to;
    int status = 0;

    for (uint64_t offset = 0; !status && offset < copy->size_bytes;) {
        uint64_t part_bytes =
            spw_min(copy->size_bytes - offset, spw_pinning_bytes_to_edge(pinning, host + offset));

        status = context->backend->copy(copy->direction, (char *)copy->to + offset,
                                        (const char *)copy->from + offset, part_bytes, stream);
        offset += part_bytes;
    }
    return status;
}
