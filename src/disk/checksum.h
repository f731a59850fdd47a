/* One XXH3-64 for each SPW_IO_UNIT_BYTES of what is on disk. They are kept in memory. */
#ifndef SPW_DISK_CHECKSUM_H
#define SPW_DISK_CHECKSUM_H

#include <stdint.h>

void spw_checksums_record(const char *data, uint64_t size_bytes, uint64_t *checksums);

/* The offset of the first I/O unit that differs, or `size_bytes` if none does. */
uint64_t spw_checksums_compare(const char *data, uint64_t size_bytes, const uint64_t *checksums);

/* The same, but it records each checksum that is still 0. Threads may share the checksums. */
uint64_t spw_checksums_learn(const char *data, uint64_t size_bytes, uint64_t *checksums);

#endif
