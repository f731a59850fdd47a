#include "disk/label.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/direct_buffer.h"
#include "base/error.h"
#include "base/units.h"

#define MAGIC "spillway-disk"
#define MOST_MARGIN_BYTES (SPW_MARGIN_BYTES + SPW_SECTOR_BYTES) /* the last starts at a sector */
#define LEAST_DEVICE_BYTES (4 * SPW_MARGIN_BYTES)

enum { VERSION = 1 };

/* At byte 0, little-endian. It needs no checksum, since all of it is compared. */
struct label {
    char magic[16];
    uint64_t version;
    uint64_t size_bytes;
};

static struct label label_for(uint64_t size_bytes)
{
    return (struct label){MAGIC, htole64(VERSION), htole64(size_bytes)};
}

static uint64_t last_margin(uint64_t size_bytes)
{
    return spw_round_down(spw_excess(size_bytes, SPW_MARGIN_BYTES), SPW_SECTOR_BYTES);
}

uint64_t spw_label_usable_bytes(uint64_t size_bytes)
{
    return spw_excess(last_margin(size_bytes), SPW_MARGIN_BYTES);
}

static int map_margin(const char *path, uint64_t size_bytes, char **margin)
{
    if (size_bytes < LEAST_DEVICE_BYTES)
        return spw_fail(-EMEDIUMTYPE, "'%s' has %s, and a raw device needs at least %s", path,
                        SPW_SIZE(size_bytes), SPW_SIZE(LEAST_DEVICE_BYTES));
    *margin = spw_direct_buffer_map(MOST_MARGIN_BYTES);
    return *margin ? 0 : -ENOMEM;
}

/* The one at `offset`, which is 0 or that of the last. */
static size_t margin_bytes(uint64_t offset, uint64_t size_bytes)
{
    return offset ? size_bytes - offset : SPW_MARGIN_BYTES;
}

static int move_margin(int fd, bool writes, char *margin, uint64_t offset, uint64_t size_bytes)
{
    size_t wanted_bytes = margin_bytes(offset, size_bytes);
    ssize_t moved_bytes = writes ? pwrite(fd, margin, wanted_bytes, (off_t)offset)
                                 : pread(fd, margin, wanted_bytes, (off_t)offset);

    if (moved_bytes < 0)
        return errno == ENODATA ? -EIO : -errno;
    return (size_t)moved_bytes == wanted_bytes ? 0 : -EIO;
}

int spw_label_write(int fd, const char *path, uint64_t size_bytes)
{
    struct label label = label_for(size_bytes);
    char *margin;

    int status = map_margin(path, size_bytes, &margin);
    if (status)
        return status;
    status = move_margin(fd, true, margin, last_margin(size_bytes), size_bytes);
    memcpy(margin, &label, sizeof label);
    if (!status)
        status = move_margin(fd, true, margin, 0, size_bytes);
    if (!status && TEMP_FAILURE_RETRY(fdatasync(fd)))
        status = -errno;
    spw_direct_buffer_unmap(margin, MOST_MARGIN_BYTES);
    return status ? spw_fail(status, "cannot label '%s': %s", path, spw_errno_text(status)) : 0;
}

static int check_label(const struct label *found, const char *path, uint64_t size_bytes)
{
    struct label wanted = label_for(size_bytes);

    if (memcmp(found->magic, wanted.magic, sizeof wanted.magic) != 0)
        return spw_fail(-EMEDIUMTYPE,
                        "'%s' is a block device that was not given to Spillway; if all that it "
                        "holds may be lost, run 'spillway disk format %s'",
                        path, path);
    if (found->version != wanted.version)
        return spw_fail(-EMEDIUMTYPE,
                        "'%s' has a label of version %" PRIu64
                        ", and this Spillway reads version %d; "
                        "upgrade it",
                        path, le64toh(found->version), VERSION);
    if (found->size_bytes != wanted.size_bytes)
        return spw_fail(-EMEDIUMTYPE,
                        "'%s' had %s when it was formatted and has %s now; run 'spillway disk "
                        "format %s' again",
                        path, SPW_SIZE(le64toh(found->size_bytes)), SPW_SIZE(size_bytes), path);
    return 0;
}

static int check_margin(int fd, const char *path, uint64_t size_bytes, uint64_t offset,
                        char *margin)
{
    int status = move_margin(fd, false, margin, offset, size_bytes);
    if (status)
        return spw_fail(status, "cannot read the label of '%s': %s", path, spw_errno_text(status));

    if (!offset) {
        struct label found;

        memcpy(&found, margin, sizeof found);
        memset(margin, 0, sizeof found);
        status = check_label(&found, path, size_bytes);
    }
    if (!status &&
        (margin[0] || memcmp(margin, margin + 1, margin_bytes(offset, size_bytes) - 1) != 0))
        return spw_fail(-EMEDIUMTYPE,
                        "something else has written to '%s' since it was formatted; see what with "
                        "'wipefs %s', and if that may be lost, format it again",
                        path, path);
    return status;
}

int spw_label_check(int fd, const char *path, uint64_t size_bytes)
{
    char *margin;

    int status = map_margin(path, size_bytes, &margin);
    if (status)
        return status;
    status = check_margin(fd, path, size_bytes, 0, margin);
    if (!status)
        status = check_margin(fd, path, size_bytes, last_margin(size_bytes), margin);
    spw_direct_buffer_unmap(margin, MOST_MARGIN_BYTES);
    return status;
}
