#include "disk/checksum.h"

#include <xxhash.h>

#include "base/numbers.h"
#include "spillway.h"

/* Picks the widest vectors that the CPU has. Only shared x86 builds of libxxhash provide it. */
extern XXH64_hash_t XXH3_64bits_dispatch(const void *data, size_t size) __attribute__((weak));

static uint64_t checksum_block(const char *data, uint64_t size_bytes, uint64_t offset)
{
    size_t block_bytes = spw_min(SPW_IO_UNIT_BYTES, size_bytes - offset);

    return XXH3_64bits_dispatch ? XXH3_64bits_dispatch(data + offset, block_bytes)
                                : XXH3_64bits(data + offset, block_bytes);
}

void spw_checksums_record(const char *data, uint64_t size_bytes, uint64_t *checksums)
{
    for (uint64_t offset = 0; offset < size_bytes; offset += SPW_IO_UNIT_BYTES)
        *checksums++ = checksum_block(data, size_bytes, offset);
}

uint64_t spw_checksums_compare(const char *data, uint64_t size_bytes, const uint64_t *checksums)
{
    for (uint64_t offset = 0; offset < size_bytes; offset += SPW_IO_UNIT_BYTES)
        if (*checksums++ != checksum_block(data, size_bytes, offset))
            return offset;
    return size_bytes;
}

uint64_t spw_checksums_learn(const char *data, uint64_t size_bytes, uint64_t *checksums)
{
    for (uint64_t offset = 0; offset < size_bytes; offset += SPW_IO_UNIT_BYTES) {
        uint64_t known = 0, found = checksum_block(data, size_bytes, offset);

        if (!__atomic_compare_exchange_n(checksums++, &known, found, false, __ATOMIC_RELAXED,
                                         __ATOMIC_RELAXED) &&
            known != found)
            return offset;
    }
    return size_bytes;
}
