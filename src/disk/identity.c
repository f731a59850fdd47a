#include "disk/identity.h"

#include <time.h>

#include "base/numbers.h"

/* Twice the longest tick of the clock that stamps files. */
enum { MAX_AGEING_MS = 20 };

struct spw_file_identity spw_identity_of(const struct stat *file)
{
    return (struct spw_file_identity){true, file->st_dev, file->st_ino, (uint64_t)file->st_size,
                                      file->st_mtim};
}

void spw_identity_let_age(const struct spw_file_identity *identity)
{
    for (unsigned waited_ms = 0; waited_ms < MAX_AGEING_MS; waited_ms++) {
        struct timespec now;

        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        if (now.tv_sec != identity->modified.tv_sec || now.tv_nsec > identity->modified.tv_nsec)
            return;
        nanosleep(&(struct timespec){.tv_nsec = SPW_NS_PER_MS}, NULL);
    }
}

const char *spw_identity_change(const struct spw_file_identity *identity, const struct stat *now)
{
    if (!identity->is_known)
        return NULL;
    if (now->st_dev != identity->device || now->st_ino != identity->inode)
        return "the file was replaced while in use; open the weights again";
    if ((uint64_t)now->st_size < identity->size_bytes)
        return "the file was cut short while in use; restore it, and open the weights again";
    if ((uint64_t)now->st_size > identity->size_bytes ||
        now->st_mtim.tv_sec != identity->modified.tv_sec ||
        now->st_mtim.tv_nsec != identity->modified.tv_nsec)
        return "the file was changed while in use; open the weights again";
    return NULL;
}

const char *spw_identity_check(const struct spw_file_identity *identity, int fd)
{
    struct stat now;

    if (!identity->is_known)
        return NULL;
    return fstat(fd, &now) ? "the file was lost while in use; open the weights again"
                           : spw_identity_change(identity, &now);
}
