#include "host/populate.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "base/units.h"
#include "host/pages.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* Small, because a slice holds the address space's lock and so stalls every mmap() meanwhile. */
#define SLICE_BYTES (16 * SPW_MIB)

enum { MAX_THREADS = 16 };

struct job {
    char *base;
    uint64_t size_bytes;
    uint64_t page_bytes; /* the least that one fault brings in */
    uint64_t slice_bytes;
    _Atomic uint64_t next_offset;
    atomic_int error; /* the errno of any slice that failed */
};

/*
 * Has the kernel store to each page, since it reports EFAULT where our own store would raise
 * SIGBUS. Any call with an output would do: getcpu is cheap, and sandboxes allow it.
 */
static int touch_through_kernel(char *start, uint64_t size_bytes, uint64_t page_bytes)
{
    for (char *page = start; page < start + size_bytes; page += page_bytes) {
        if (syscall(SYS_getcpu, page, NULL, NULL) != 0)
            return errno;
        memset(page, 0, sizeof(unsigned));
    }
    return 0;
}

static int populate_slice(char *start, uint64_t size_bytes, uint64_t page_bytes)
{
    while (madvise(start, size_bytes, MADV_POPULATE_WRITE) != 0) {
        if (errno == EINVAL) /* before Linux 5.14 */
            return touch_through_kernel(start, size_bytes, page_bytes);
        if (errno != EINTR)
            return errno;
    }
    return 0;
}

static void *take_slices(void *argument)
{
    struct job *job = argument;

    while (!atomic_load(&job->error)) {
        uint64_t offset = atomic_fetch_add(&job->next_offset, job->slice_bytes);
        if (offset >= job->size_bytes)
            break;

        uint64_t size_bytes = spw_min(job->slice_bytes, job->size_bytes - offset);
        int error = populate_slice(job->base + offset, size_bytes, job->page_bytes);
        if (error)
            atomic_store(&job->error, error);
    }
    return NULL;
}

/* A slice is whole pages: two threads that fault on one huge page would each clear their own. */
int spw_populate(char *base, uint64_t size_bytes, enum spw_pages pages)
{
    struct job job = {
        .base = base,
        .size_bytes = size_bytes,
        .page_bytes = spw_page_bytes(spw_pages_are_hugetlb(pages) ? pages : SPW_PAGES_4K),
        .slice_bytes = spw_round_up(SLICE_BYTES, spw_page_bytes(pages)),
    };
    uint64_t thread_count =
        spw_min(spw_min(spw_cpu_count(), MAX_THREADS), spw_divide_up(size_bytes, job.slice_bytes));
    pthread_t threads[MAX_THREADS];
    size_t started = 0;

    /* The caller takes slices too, so a thread that cannot start costs only time. */
    while (started + 1 < thread_count &&
           spw_thread_start(&threads[started], "spw-populate", take_slices, &job) == 0)
        started++;
    take_slices(&job);
    while (started)
        pthread_join(threads[--started], NULL);

    int error = atomic_load(&job.error);
    if (error == EFAULT || error == ENOMEM)
        return spw_fail(-ENOMEM, "the kernel ran out of pages while faulting in %s",
                        SPW_SIZE(size_bytes));
    if (error)
        return spw_fail(-error, "cannot fault in %s (%s)", SPW_SIZE(size_bytes),
                        spw_errno_text(error));
    return 0;
}
