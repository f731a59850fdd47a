#include <fcntl.h>
#include <unistd.h>

#include "run/pattern.h"
#include "swap/baseline.h"

struct reader {
    struct copier copier;
    const struct spw_spill_file *file;
    char *memory;
    uint64_t memory_slots, block_bytes;
};

static int fail_on(const struct spw_spill_file *file, const char *doing, int error)
{
    return spw_fail(-error, "cannot %s the baseline's file in '%s': %s", doing, file->path,
                    spw_errno_text(error));
}

static int move_all(const struct spw_spill_file *file, bool writes, char *memory,
                    uint64_t size_bytes, uint64_t offset)
{
    for (uint64_t done = 0; done < size_bytes;) {
        off_t at = (off_t)(offset + done);
        ssize_t moved = writes ? pwrite(file->fd, memory + done, size_bytes - done, at)
                               : pread(file->fd, memory + done, size_bytes - done, at);

        if (moved <= 0)
            return fail_on(file, writes ? "write" : "read", moved ? errno : EIO);
        done += (uint64_t)moved;
    }
    return 0;
}

/* It is written as the spill file is, and then loses O_DIRECT. */
static int fill_file(struct swap_rig *rig, struct spw_spill_file *file)
{
    char *window = rig->areas[SPW_TIER_HOST][RIG_TARGET].start.memory;
    uint64_t file_bytes = rig->area_bytes[SPW_TIER_DISK];
    uint64_t window_bytes = rig->area_bytes[SPW_TIER_HOST];

    /* The spill file matters more, so having no room for this one is no failure. */
    if (spw_spill_file_grow(file, file_bytes))
        return -ENOTSUP;
    for (uint64_t offset = 0; offset < file_bytes; offset += window_bytes) {
        uint64_t size_bytes = spw_min(window_bytes, file_bytes - offset);

        pattern_write(window, pattern_seed(SPW_TIERS, 0), offset, size_bytes);
        int status = move_all(file, true, window, size_bytes, offset);
        if (status)
            return status;
    }
    if (fdatasync(file->fd) || fcntl(file->fd, F_SETFL, fcntl(file->fd, F_GETFL) & ~O_DIRECT))
        return fail_on(file, "finish", errno);
    return 0;
}

static int create_file(struct swap_rig *rig, struct spw_spill_file *file)
{
    const struct spw_spill_file *spill = &rig->manager->disk.stripes.drives[0].file;
    struct spw_fallbacks reported_already = {0};

    if (spill->raw_bytes)
        return spw_fail(-ENOTSUP, "pread needs a directory, and '%s' is a device", spill->path);
    if (spw_file_is_in_memory(spill->fd))
        return spw_fail(-ENOTSUP, "no read is cold in '%s', which is in memory", spill->path);
    int status = spw_spill_file_open(spill->path, &reported_already, file);
    if (!status && (status = fill_file(rig, file)))
        spw_spill_file_close(file);
    if (status)
        *file = (struct spw_spill_file){0};
    return status;
}

static int drop_cache(struct copier *copier)
{
    const struct spw_spill_file *file = SPW_CONTAINER(copier, struct reader, copier)->file;
    int error = posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);

    return error ? fail_on(file, "uncache", error) : 0;
}

static int read_block(struct copier *copier, uint64_t slot)
{
    const struct reader *reader = SPW_CONTAINER(copier, struct reader, copier);
    uint64_t block_bytes = reader->block_bytes;

    return move_all(reader->file, false, reader->memory + slot % reader->memory_slots * block_bytes,
                    block_bytes, slot * block_bytes);
}

int baseline_pread(struct swap_rig *rig, struct spw_spill_file *file, const struct trial *trial,
                   struct trial_result *result)
{
    int status = rig_prepare(rig, DISK_TO_HOST, trial->block_bytes);

    if (!status && !file->size_bytes)
        status = create_file(rig, file);
    if (!status && file->size_bytes < trial->block_bytes)
        return spw_fail(-E2BIG, "the baseline's file is smaller than a block");
    if (status)
        return status;

    struct reader reader = {
        .copier = {file->size_bytes / trial->block_bytes, drop_cache, read_block},
        .file = file,
        .memory = rig->areas[SPW_TIER_HOST][RIG_TARGET].start.memory,
        .memory_slots = rig->area_bytes[SPW_TIER_HOST] / trial->block_bytes,
        .block_bytes = trial->block_bytes,
    };
    status = baseline_run(&reader.copier, trial, result);
    return status ? status : drop_cache(&reader.copier);
}
