/* Why a read or write failed, in the operator's words. */
#ifndef SPW_DISK_FAULT_H
#define SPW_DISK_FAULT_H

#include "disk/drive.h"
#include "disk/lent.h"

struct spw_disk_fault {
    int status; /* for the caller */
    int result; /* as the kernel gave it, where 0 means that nothing moved */
    bool writes;
    const struct spw_lent_file *lent;
    const struct spw_drive *drive;     /* unless the file is lent */
    const struct spw_drive *neighbour; /* that holds the rest of a bad unit, or NULL */
    uint64_t offset;                   /* in the file or device */
    uint64_t limit_bytes;              /* with -EFBIG: the file size limit as it was then */
};

/* Of an attempt that ended with this result, which is 0 or less. `drive` may be NULL. */
struct spw_disk_fault spw_fault_of(const struct spw_attempt *attempt, const struct spw_drive *drive,
                                   int result);

/* Whether another drive might do better. */
bool spw_fault_is_the_drives(const struct spw_disk_fault *fault);

/* Sets this thread's message, in which `what` stands for the bytes, and returns the status. */
int spw_disk_explain(const struct spw_disk_fault *fault, const char *what);

#endif
