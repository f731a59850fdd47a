#include "weights/shard.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/direct_buffer.h"
#include "base/numbers.h"
#include "disk/file.h"

enum { MAX_READ_BYTES = 2 << 20 };

/* Reads whole sectors, of which at least `needed_bytes` must be there. */
static int read_sectors(const struct spw_shard *shard, uint64_t offset_bytes, char *sectors,
                        uint64_t needed_bytes)
{
    uint64_t done_bytes = 0, size_bytes = spw_round_up(needed_bytes, SPW_SECTOR_BYTES);
    int cause = 0;

    while (!cause && done_bytes < needed_bytes) {
        ssize_t result = pread(shard->fd, sectors + done_bytes, size_bytes - done_bytes,
                               (off_t)(offset_bytes + done_bytes));

        if (result > 0)
            done_bytes += (uint64_t)result;
        else if (!result || errno != EINTR)
            cause = result ? errno : EIO;
    }
    const char *change = spw_identity_check(&shard->identity, shard->fd);
    if (change)
        return spw_fail(-ESTALE, "%s", change);
    if (cause)
        return spw_fail(-cause, "cannot read at byte %" PRIu64 ": %s", offset_bytes + done_bytes,
                        spw_errno_text(cause));
    return 0;
}

static int read_range(const struct spw_shard *shard, uint64_t offset_bytes, char *data,
                      uint64_t size_bytes)
{
    uint64_t lead_bytes = offset_bytes % SPW_SECTOR_BYTES;
    uint64_t room_bytes =
        spw_min(spw_round_up(lead_bytes + size_bytes, SPW_SECTOR_BYTES), MAX_READ_BYTES);
    int status = 0;

    if (!size_bytes)
        return 0;
    char *sectors = spw_direct_buffer_map(room_bytes);
    if (!sectors)
        return -ENOMEM;
    for (uint64_t done = 0, piece; !status && done < size_bytes; done += piece, lead_bytes = 0) {
        piece = spw_min(size_bytes - done, room_bytes - lead_bytes);
        status = read_sectors(shard, offset_bytes + done - lead_bytes, sectors, lead_bytes + piece);
        if (!status)
            memcpy(data + done, sectors + lead_bytes, piece);
    }
    spw_direct_buffer_unmap(sectors, room_bytes);
    return status;
}

int spw_shard_read(const struct spw_shard *shard, uint64_t offset_bytes, void *data,
                   uint64_t size_bytes)
{
    int status = read_range(shard, offset_bytes, data, size_bytes);

    if (status)
        spw_blame_file(shard->path, "");
    return status;
}

static int read_header(struct spw_shard *shard)
{
    char start[SPW_SAFETENSORS_START_BYTES] = {0};
    uint64_t file_bytes = shard->identity.size_bytes, header_bytes;
    int status = read_range(shard, 0, start, spw_min(sizeof start, file_bytes));

    if (!status)
        status = spw_safetensors_measure(start, file_bytes, &header_bytes);
    if (status)
        return status;

    char *header = spw_allocate(header_bytes, 1);
    if (!header)
        return -ENOMEM;
    status = read_range(shard, SPW_SAFETENSORS_LENGTH_BYTES, header, header_bytes);
    if (!status)
        status = spw_safetensors_parse(header, header_bytes, file_bytes, &shard->tensors);
    free(header);
    return status;
}

static int open_descriptor(struct spw_shard *shard)
{
    struct stat file;

    /* Without O_NONBLOCK, a named pipe would wait for a writer. */
    shard->fd = open(shard->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (shard->fd < 0 || fstat(shard->fd, &file) || fcntl(shard->fd, F_SETFL, 0)) {
        int cause = errno;

        return spw_fail(-cause, "cannot open it: %s%s", spw_errno_text(cause),
                        cause == EMFILE ? "; each shard takes one, so raise 'ulimit -n'"
                        : cause == ENOENT && !lstat(shard->path, &file)
                            ? "; it is a link to nothing, so fetch it again"
                            : "");
    }
    if (!S_ISREG(file.st_mode))
        return spw_fail(-EINVAL, "it is not a regular file, so it cannot be read in place");
    shard->identity = spw_identity_of(&file);
    spw_identity_let_age(&shard->identity);
    spw_try_direct(shard->fd); /* planning reports a file that refuses */
    return 0;
}

int spw_shard_open(const char *path, struct spw_shard **shard)
{
    size_t path_bytes = strlen(path) + 1;
    struct spw_shard *opened = spw_allocate(1, sizeof *opened + path_bytes);
    if (!opened)
        return -ENOMEM;

    memcpy(opened->path, path, path_bytes);
    int status = open_descriptor(opened);
    if (!status)
        status = read_header(opened);
    if (status) {
        spw_blame_file(path, "");
        spw_shard_close(opened);
        return status;
    }
    *shard = opened;
    return 0;
}

void spw_shard_close(struct spw_shard *shard)
{
    if (shard->fd >= 0)
        close(shard->fd);
    spw_safetensors_free(&shard->tensors);
    free(shard);
}
