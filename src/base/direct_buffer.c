#include "base/direct_buffer.h"

#include <stddef.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/units.h"

void *spw_direct_buffer_map(uint64_t size_bytes)
{
    void *buffer =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (buffer != MAP_FAILED && !madvise(buffer, size_bytes, MADV_DONTFORK))
        return buffer;
    spw_set_error("out of memory for an I/O buffer of %s: %s", SPW_SIZE(size_bytes),
                  spw_errno_text(errno));
    if (buffer != MAP_FAILED)
        munmap(buffer, size_bytes);
    return NULL;
}

void spw_direct_buffer_unmap(void *buffer, uint64_t size_bytes)
{
    if (buffer)
        munmap(buffer, size_bytes);
}
