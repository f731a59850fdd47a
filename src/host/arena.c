#include "host/arena.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/numbers.h"
#include "base/thread.h"
#include "base/units.h"
#include "host/hugetlb.h"
#include "host/memory.h"
#include "host/node.h"
#include "host/pages.h"
#include "host/populate.h"
#include "spillway.h"

enum {
    AUTO_WASTE_DIVISOR = 32,   /* `auto` rounds a request up by at most this fraction of it */
    THP_SHORTFALL_DIVISOR = 8, /* more of a THP arena than this in small pages is a fallback */
};

/* Stays huge for a size so absurd that rounding wraps, which the checks then refuse. */
static uint64_t round_to_pages(uint64_t size_bytes, enum spw_pages pages)
{
    return spw_max(spw_round_up(size_bytes, spw_page_bytes(pages)), size_bytes);
}

bool spw_arena_would_try(const struct spw_arena_request *request, enum spw_pages pages)
{
    uint64_t waste_bytes = round_to_pages(request->size_bytes, pages) - request->size_bytes;

    if (request->pages != SPW_PAGES_AUTO)
        return pages >= request->pages;
    return waste_bytes <= request->size_bytes / AUTO_WASTE_DIVISOR;
}

enum spw_pages spw_arena_wanted_pages(const struct spw_arena_request *request)
{
    enum spw_pages pages = request->pages == SPW_PAGES_AUTO ? SPW_PAGES_2M : request->pages;

    while (pages < SPW_PAGES_4K && !spw_arena_would_try(request, pages))
        pages++;
    return pages;
}

/* Maps, binds and faults in, in that order: binding does not move the pages that are there. */
static int fill(const struct spw_arena_request *request, enum spw_pages pages,
                struct spw_arena *arena)
{
    bool hugetlb = spw_pages_are_hugetlb(pages);
    uint64_t size_bytes = round_to_pages(request->size_bytes, pages);
    uint64_t start_ns = spw_now_ns();

    int status = spw_pages_map(pages, size_bytes, &arena->base);
    if (status)
        return status;
    arena->mapped_bytes = size_bytes;
    arena->pages = pages;
    arena->process_epoch = spw_process_epoch();

    if (request->node != SPW_NO_NODE)
        status = spw_node_bind(request->node, arena->base, size_bytes);
    if (!status)
        status = spw_populate(arena->base, size_bytes, pages);
    if (status) {
        spw_arena_close(arena);
        return status;
    }
    arena->populate_ns = spw_now_ns() - start_ns;
    arena->huge_bytes = spw_pages_huge_bytes(arena->base, hugetlb ? size_bytes : 0);
    return 0;
}

static int take_hugetlb(const struct spw_arena_request *request, enum spw_pages pages,
                        struct spw_arena *arena)
{
    uint64_t page_bytes = spw_page_bytes(pages);
    uint64_t page_count = spw_divide_up(request->size_bytes, page_bytes);

    int status = spw_hugetlb_check(page_bytes, page_count, request->node);
    if (!status)
        status = spw_memory_check_hugetlb("host.size", page_count * page_bytes);
    if (status)
        return status;

    status = fill(request, pages, arena);
    if (status)
        return spw_fail(status,
                        "%s, though the pool had enough; check this process's cpuset and its "
                        "cgroup's hugetlb limit",
                        spw_last_error());
    return 0;
}

static int take_ordinary(const struct spw_arena_request *request, struct spw_arena *arena)
{
    enum spw_pages pages =
        spw_arena_would_try(request, SPW_PAGES_THP) ? SPW_PAGES_THP : SPW_PAGES_4K;

    int status = spw_memory_check_node("host.size", round_to_pages(request->size_bytes, pages),
                                       request->node);
    if (status)
        return status;
    status = fill(request, pages, arena);
    if (status)
        return spw_fail(status, "host.size: %s", spw_last_error());

    /* Without a single huge page, nothing justifies having rounded up to one. */
    if (pages == SPW_PAGES_THP && !arena->huge_bytes) {
        uint64_t kept_bytes = round_to_pages(request->size_bytes, SPW_PAGES_4K);

        if (kept_bytes < arena->mapped_bytes)
            munmap(arena->base + kept_bytes, arena->mapped_bytes - kept_bytes);
        arena->mapped_bytes = kept_bytes;
        arena->pages = SPW_PAGES_4K;
    }
    return 0;
}

static int report_thp_shortfall(const struct spw_arena *arena, struct spw_fallbacks *fallbacks)
{
    uint64_t small_bytes = spw_excess(arena->mapped_bytes, arena->huge_bytes);

    if (small_bytes <= arena->mapped_bytes / THP_SHORTFALL_DIVISOR)
        return 0;
    return spw_fallback(fallbacks, "host.pages",
                        "only %s of the host arena's %s is in transparent huge pages; set "
                        "enabled and defrag in " SPW_THP_DIRECTORY
                        " to madvise, or set host.pages to 4k",
                        SPW_SIZE(arena->huge_bytes), SPW_SIZE(arena->mapped_bytes));
}

/* Steps down through the kinds of page until one can be had. */
static int take_pages(const struct spw_arena_request *request, struct spw_fallbacks *fallbacks,
                      struct spw_arena *arena)
{
    enum spw_pages wanted = spw_arena_wanted_pages(request);
    char cause[SPW_MESSAGE_BYTES] = ""; /* why hugetlb pages that were wanted could not be had */

    for (enum spw_pages pages = SPW_PAGES_1G; !arena->base && pages <= SPW_PAGES_2M; pages++)
        if (spw_arena_would_try(request, pages) && take_hugetlb(request, pages, arena) != 0 &&
            pages == wanted)
            snprintf(cause, sizeof cause, "%s", spw_last_error());

    int status = arena->base ? 0 : take_ordinary(request, arena);
    if (status && *cause)
        return spw_fail(status, "%s. Nor can it have %s pages: %s", spw_last_error(),
                        spw_pages_names[wanted], cause);
    if (status)
        return status;
    if (*cause)
        return spw_fallback(fallbacks, "host.pages",
                            "the host arena has %s pages, not %s: %s, or set host.pages to %s",
                            spw_pages_names[arena->pages], spw_pages_names[wanted], cause,
                            spw_pages_names[arena->pages]);
    return wanted == SPW_PAGES_THP ? report_thp_shortfall(arena, fallbacks) : 0;
}

/* Gives up a node that cannot be bound, so that its pools and free memory limit nothing. */
static int settle_node(struct spw_arena_request *request, struct spw_fallbacks *fallbacks)
{
    if (request->node == SPW_NO_NODE)
        return 0;

    int status = spw_node_check(request->node);
    if (status)
        return status;
    status = spw_node_try_binding(request->node);
    if (!status || status == -ENOMEM)
        return status;
    request->node = SPW_NO_NODE;
    return spw_fallback(fallbacks, "host.numa_node", "%s", spw_last_error());
}

static int check_placement(int bound_node, struct spw_fallbacks *fallbacks, struct spw_arena *arena)
{
    int node = spw_node_locate(arena->base, arena->mapped_bytes, spw_page_bytes(arena->pages));
    bool known = node >= 0 || node == -EXDEV;

    arena->node = node >= 0 ? node : SPW_NO_NODE;
    if (bound_node == SPW_NO_NODE || !known || node == bound_node)
        return 0;
    return spw_fallback(fallbacks, "host.numa_node",
                        "the host arena is bound to node %d, yet has pages elsewhere; keep that "
                        "node in this process's cpuset, and do not call mlockall before opening",
                        bound_node);
}

static int lock(struct spw_fallbacks *fallbacks, struct spw_arena *arena)
{
    uint64_t start_ns = spw_now_ns();

    /* The same as mlock(), which the sanitizers replace with a call that only claims success. */
    int error = mlock2(arena->base, arena->mapped_bytes, 0) == 0 ? 0 : errno;
    arena->lock_ns = spw_now_ns() - start_ns;
    arena->locked = !error;
    if (arena->locked)
        return 0;

    return spw_fallback(fallbacks, "host.lock",
                        "the host arena is not locked (%s): it needs %s and the memlock limit is "
                        "%s; raise that with ulimit -l, grant CAP_IPC_LOCK, or set host.lock to "
                        "false",
                        spw_errno_text(error), SPW_SIZE(arena->mapped_bytes),
                        spw_memlock_limit().text);
}

int spw_arena_open(const struct spw_arena_request *request, struct spw_fallbacks *fallbacks,
                   struct spw_arena *arena)
{
    struct spw_arena_request settled = *request;

    *arena = (struct spw_arena){0};
    if (!request->size_bytes)
        return spw_fail(-EINVAL, "host.size: an arena cannot be empty");

    int status = settle_node(&settled, fallbacks);
    if (!status)
        status = take_pages(&settled, fallbacks, arena);
    if (!status)
        status = check_placement(settled.node, fallbacks, arena);
    if (!status && settled.lock)
        status = lock(fallbacks, arena);
    if (status)
        spw_arena_close(arena);
    return status;
}

void spw_arena_close(struct spw_arena *arena)
{
    /* A forked child has a hole there, which it may have filled with something of its own. */
    if (arena->base && arena->process_epoch == spw_process_epoch())
        munmap(arena->base, arena->mapped_bytes);
    *arena = (struct spw_arena){0};
}
