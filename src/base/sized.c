#include "base/sized.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/numbers.h"
#include "spillway.h"

enum { MAX_STRUCT_BYTES = 4096 };

static uint64_t size_of(const void *theirs)
{
    uint64_t bytes;

    memcpy(&bytes, theirs, sizeof bytes);
    return bytes;
}

/* The size is also the stride of an array, so an odd one would misalign the next element. */
int spw_sized_check(const void *theirs, size_t first_bytes)
{
    uint64_t their_bytes = size_of(theirs);

    if (their_bytes >= first_bytes && their_bytes <= MAX_STRUCT_BYTES &&
        their_bytes % _Alignof(uint64_t) == 0)
        return 0;
    return spw_fail(-EINVAL, "struct_size is %" PRIu64 "; set it to the size of the struct",
                    their_bytes);
}

int spw_sized_read(void *ours, size_t our_bytes, const void *theirs, size_t first_bytes)
{
    uint64_t their_bytes = size_of(theirs);
    int status = spw_sized_check(theirs, first_bytes);

    if (status)
        return status;
    for (size_t i = our_bytes; i < their_bytes; i++)
        if (((const char *)theirs)[i])
            return spw_fail(-EINVAL, "the struct sets a field that Spillway %s does not have",
                            SPW_VERSION);
    memset(ours, 0, our_bytes);
    memcpy(ours, theirs, spw_min(our_bytes, their_bytes));
    return 0;
}

int spw_sized_write(void *theirs, size_t first_bytes, const void *ours, size_t our_bytes)
{
    uint64_t their_bytes = size_of(theirs);
    int status = spw_sized_check(theirs, first_bytes);

    if (status)
        return status;
    memset(theirs, 0, their_bytes);
    memcpy(theirs, ours, spw_min(our_bytes, their_bytes));
    memcpy(theirs, &their_bytes, sizeof their_bytes);
    return 0;
}
