#include "disk/fault.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"

struct spw_disk_fault spw_fault_of(const struct spw_attempt *attempt, const struct spw_drive *drive,
                                   int result)
{
    bool is_limited = attempt->writes && !(drive && drive->file.raw_bytes);

    /* Direct I/O that the limit cuts to part of a sector is refused, or ends there. */
    if ((result == -EINVAL || result == -EIO) && is_limited &&
        attempt->offset + attempt->size_bytes > spw_file_size_limit())
        result = -EFBIG;

    /* The API gives these three their own meanings. */
    bool is_plain = result && result != -EAGAIN && result != -ETIMEDOUT && result != -ENODATA;
    return (struct spw_disk_fault){
        is_plain ? result : -EIO,
        result,
        attempt->writes,
        .drive = drive,
        .offset = attempt->offset,
        .limit_bytes = result == -EFBIG ? spw_file_size_limit() : UINT64_MAX};
}

bool spw_fault_is_the_drives(const struct spw_disk_fault *fault)
{
    return fault->result != -EFBIG && fault->result != -EFAULT && fault->result != -EINVAL &&
           fault->result != -ENOMEM;
}

static const char *plain_cause(int result, bool is_raw)
{
    switch (result) {
    case 0:
        return "the drive moved no bytes, so it was removed or has shrunk";
    case -ENODATA:
        return "the drive reported a medium error";
    case -ETIMEDOUT:
        return "the drive did not answer, and the kernel gave up";
    case -ECANCELED:
        return "the kernel cancelled it, as io_uring does when it cannot start a worker thread; "
               "raise 'ulimit -u' or TasksMax";
    case -EFAULT:
        return "direct I/O cannot reach that memory: it is not mapped, or a driver has mapped it; "
               "for a cache's buffers of that kind, set cache.zero_copy to never";
    case -EBADMSG:
        return "the checksum differs, so the drive gave wrong bytes";
    case -ENOSPC:
        return is_raw ? "the drive takes no bytes there, so it was removed, has shrunk or is "
                        "thinly provisioned and full"
                      : "No space left on device; make room there, or choose another disk.path";
    default:
        return spw_errno_text(result);
    }
}

/* A file system reports that as it does any other failure. */
static bool is_removed(const struct spw_drive *drive)
{
    return drive && *drive->hardware.name && !*spw_hardware_of(drive->device).name;
}

static void describe_cause(const struct spw_disk_fault *fault, char *text, size_t room)
{
    const char *cause = fault->lent ? spw_lent_file_fault(fault->lent, fault->result) : NULL;

    if (fault->result == -EFBIG && fault->limit_bytes != UINT64_MAX)
        snprintf(text, room,
                 "the file size limit is %s; raise it with 'ulimit -f unlimited' or "
                 "LimitFSIZE=infinity",
                 SPW_SIZE(fault->limit_bytes));
    else if (fault->neighbour)
        snprintf(text, room,
                 "the checksum differs, so that drive or that of '%.400s' gave wrong bytes",
                 fault->neighbour->file.path);
    else if (fault->result == -EIO && is_removed(fault->drive))
        snprintf(text, room, "the drive %s was removed", fault->drive->hardware.name);
    else
        snprintf(text, room, "%s",
                 cause ? cause
                       : plain_cause(fault->result, fault->drive && fault->drive->file.raw_bytes));
}

/* What goes before the path, or "". */
static const char *noun_of(const struct spw_disk_fault *fault)
{
    return fault->drive ? spw_drive_noun(fault->drive) : fault->lent->is_aligned ? "the store" : "";
}

int spw_disk_explain(const struct spw_disk_fault *fault, const char *what)
{
    const struct spw_drive *drive = fault->drive;
    const char *noun = noun_of(fault);
    char cause[SPW_MESSAGE_BYTES / 2];

    describe_cause(fault, cause, sizeof cause);
    return spw_fail(fault->status, "cannot %s %s at byte %" PRIu64 " of %s%s'%s': %s",
                    fault->writes ? "write" : "read", what, fault->offset, noun, *noun ? " " : "",
                    drive ? drive->file.path : fault->lent->path, cause);
}
