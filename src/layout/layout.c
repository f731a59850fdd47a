/* The public face of layouts. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/relay.h"
#include "base/sized.h"
#include "layout/meter.h"
#include "layout/solve.h"
#include "layout/verify.h"

/* The structs' first published sizes. */
enum { FIRST_BUFFER_BYTES = 72, FIRST_GOAL_BYTES = 56, FIRST_RESULT_BYTES = 40 };

struct spw_layout {
    struct spw_buffers buffers;
};

int spw_layout_create(spw_layout **layout)
{
    if (!layout)
        return spw_fail_null();
    *layout = spw_allocate(1, sizeof **layout);
    return *layout ? 0 : -ENOMEM;
}

void spw_layout_destroy(spw_layout *layout)
{
    if (layout)
        spw_buffers_free(&layout->buffers);
    free(layout);
}

int spw_layout_add_buffer(spw_layout *layout, const struct spw_layout_buffer *buffer)
{
    struct spw_layout_buffer own;
    int status = layout && buffer ? spw_sized_read(&own, sizeof own, buffer, FIRST_BUFFER_BYTES)
                                  : spw_fail_null();

    return status ? status : spw_buffers_add(&layout->buffers, &own);
}

int spw_layout_verify(const spw_layout *layout, const uint64_t *offsets_bytes, size_t culprits[2])
{
    size_t unwanted[2];

    if (!layout || (!offsets_bytes && layout->buffers.list.count))
        return spw_fail_null();
    return spw_verify_offsets(&layout->buffers, offsets_bytes, culprits ? culprits : unwanted);
}

static int read_goal(struct spw_layout_goal *own, const struct spw_layout_goal *goal)
{
    int status = goal ? spw_sized_read(own, sizeof *own, goal, FIRST_GOAL_BYTES) : 0;

    if (!status && own->algorithm > SPW_LAYOUT_GREEDY)
        return spw_fail(-EINVAL, "%" PRIu32 " is no layout algorithm", own->algorithm);
    if (!status && own->threads > SPW_MAX_RELAY_THREADS)
        return spw_fail(-EINVAL, "a layout takes at most %d threads, not %" PRIu32,
                        SPW_MAX_RELAY_THREADS, own->threads);
    return status;
}

static int judge(const struct spw_layout_goal *goal, const struct spw_layout_result *result)
{
    if (!goal->capacity_bytes || result->height_bytes <= goal->capacity_bytes)
        return 0;
    if (result->proved_bound_bytes > goal->capacity_bytes)
        return spw_fail(-E2BIG,
                        "no layout fits %" PRIu64 " bytes: it is proved that one needs at least "
                        "%" PRIu64,
                        goal->capacity_bytes, result->proved_bound_bytes);

    bool searches = goal->algorithm == SPW_LAYOUT_AUTO, cancelled = spw_is_cancelled(goal->cancel);
    return spw_fail(!searches   ? -ENOSPC
                    : cancelled ? -ECANCELED
                                : -ETIMEDOUT,
                    "no layout of %" PRIu64
                    " bytes was found, though one may exist; the best takes "
                    "%" PRIu64 ", and %s",
                    goal->capacity_bytes, result->height_bytes,
                    !searches   ? "the algorithm auto would search for a lower one"
                    : cancelled ? "the search was cancelled"
                                : "a higher limit would let the search go on");
}

int spw_layout_solve(const spw_layout *layout, const struct spw_layout_goal *goal,
                     uint64_t *offsets_bytes, struct spw_layout_result *result)
{
    struct spw_layout_goal own_goal = {0};
    struct spw_layout_result own_result;

    if (!layout || !result || (!offsets_bytes && layout->buffers.list.count))
        return spw_fail_null();
    int status = read_goal(&own_goal, goal);
    if (!status)
        status = spw_sized_check(result, FIRST_RESULT_BYTES);
    if (status)
        return status;

    status = spw_solve(&layout->buffers, &own_goal, offsets_bytes, &own_result);
    if (!status)
        status = spw_sized_write(result, FIRST_RESULT_BYTES, &own_result, sizeof own_result);
    return status ? status : judge(&own_goal, &own_result);
}
