#include "cache/trail.h"

struct spw_extent spw_trail_stretch(struct spw_trail *trail)
{
    while (trail->passed_bytes == trail->extents->size_bytes) {
        trail->extents++;
        trail->passed_bytes = 0;
    }
    return (struct spw_extent){trail->extents->offset + trail->passed_bytes,
                               trail->extents->size_bytes - trail->passed_bytes};
}

struct spw_stride spw_trails_step(struct spw_trail *from, struct spw_trail *to, uint64_t most_bytes)
{
    struct spw_extent source = spw_trail_stretch(from), target = spw_trail_stretch(to);
    uint64_t size_bytes = spw_min(most_bytes, spw_min(source.size_bytes, target.size_bytes));

    from->passed_bytes += size_bytes;
    to->passed_bytes += size_bytes;
    return (struct spw_stride){source.offset, target.offset, size_bytes};
}

uint64_t spw_trail_aligned_bytes(struct spw_trail memory, uint64_t size_bytes)
{
    uint64_t aligned_bytes = 0;

    if (memory.tier == SPW_TIER_DEVICE)
        return 0;
    if (memory.is_padded)
        return spw_align_up(size_bytes, SPW_SECTOR_BYTES);
    while (aligned_bytes < size_bytes && aligned_bytes % SPW_SECTOR_BYTES == 0) {
        struct spw_extent stretch = spw_trail_stretch(&memory);

        if (stretch.offset % SPW_SECTOR_BYTES)
            break;
        aligned_bytes += stretch.size_bytes;
        memory.passed_bytes += stretch.size_bytes;
    }
    return spw_round_down(spw_min(aligned_bytes, size_bytes), SPW_SECTOR_BYTES);
}
