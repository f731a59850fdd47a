/* The io_uring engine: rings that take attempts in turn, so their threads share the hashing. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/units.h"
#include "disk/file.h"
#include "disk/ring.h"
#include "host/memory.h"

struct uring {
    struct spw_engine engine;
    atomic_uint turn;
    struct spw_ring *rings[];
};

static void submit(struct spw_engine *engine, struct spw_attempt *attempt)
{
    struct uring *uring = SPW_CONTAINER(engine, struct uring, engine);
    unsigned count = engine->traits.thread_count;
    unsigned turn = count > 1 ? atomic_fetch_add(&uring->turn, 1) % count : 0;

    spw_ring_submit(uring->rings[turn], attempt);
}

static void stop(struct spw_engine *engine)
{
    struct uring *uring = SPW_CONTAINER(engine, struct uring, engine);

    for (unsigned i = 0; i < engine->traits.thread_count; i++)
        spw_ring_stop(uring->rings[i]);
    free(uring);
}

/* Reports what a ring went without, and takes it out of the request for the next. */
static int forgo(struct spw_ring_grant grant, struct spw_engine_request *request,
                 struct spw_fallbacks *fallbacks)
{
    int status = 0;

    if (grant.refused.buffers)
        status = spw_fallback(fallbacks, "disk.buffers",
                              "disk I/O pins pages for each request, because io_uring cannot "
                              "register the arena's %s (%s) and the memlock limit is %s, against "
                              "which each ring counts it; raise it with 'ulimit -l unlimited' or "
                              "LimitMEMLOCK=infinity",
                              SPW_SIZE(request->arena_bytes), spw_errno_text(grant.refused.buffers),
                              spw_memlock_limit().text);
    if (!status && grant.refused.sqpoll)
        status = spw_fallback(fallbacks, "disk.sqpoll",
                              "disk requests are submitted by system calls, because the kernel "
                              "refuses a polling thread (%s); use Linux 5.11 or later, or unset "
                              "disk.sqpoll",
                              spw_errno_text(grant.refused.sqpoll));
    if (!status && grant.refused.iopoll)
        status = spw_fallback(fallbacks, "disk.iopoll",
                              "I/O on '%s' ends by interrupts, because a polled read failed (%s); "
                              "use ext4, XFS or a raw device, or unset disk.iopoll",
                              request->path, spw_errno_text(grant.refused.iopoll));
    request->arena_bytes = grant.registered_bytes;
    request->sqpoll &= !grant.refused.sqpoll;
    request->iopoll &= !grant.refused.iopoll;
    return status;
}

static int add_ring(struct uring *uring, struct spw_engine_request *request,
                    struct spw_fallbacks *fallbacks)
{
    struct spw_engine_traits *traits = &uring->engine.traits;
    struct spw_ring_grant grant = {0};

    int status = spw_ring_start(request, &grant, &uring->rings[traits->thread_count]);
    if (grant.refused.ring == -EMFILE)
        return spw_fail(status,
                        "io_uring is unavailable (%s); raise the limit with 'ulimit -n' or "
                        "LimitNOFILE, or lower disk.threads",
                        spw_errno_text(grant.refused.ring));
    if (grant.refused.ring == -ENOMEM)
        return spw_fail(status,
                        "io_uring is unavailable (%s); some kernels count rings against the "
                        "memlock limit of %s, so raise that with 'ulimit -l' or LimitMEMLOCK",
                        spw_errno_text(grant.refused.ring), spw_memlock_limit().text);
    if (grant.refused.ring)
        return spw_fail(status, "io_uring is unavailable (%s); %s",
                        spw_errno_text(grant.refused.ring),
                        spw_remedy_for(-grant.refused.ring,
                                       "allow it in the container's seccomp "
                                       "profile and in the sysctl kernel.io_uring_disabled"));
    if (status)
        return status;
    traits->thread_count++;
    traits->registered_bytes = grant.registered_bytes;
    traits->sqpoll |= request->sqpoll && !grant.refused.sqpoll;
    traits->iopoll |= request->iopoll && !grant.refused.iopoll;
    return forgo(grant, request, fallbacks);
}

int spw_uring_start(const struct spw_engine_request *request, struct spw_fallbacks *fallbacks,
                    struct spw_engine **engine)
{
    struct spw_engine_request remaining = *request;
    unsigned count = request->thread_count ? request->thread_count : 1;
    struct uring *uring = spw_allocate(1, sizeof *uring + count * sizeof(struct spw_ring *));
    if (!uring)
        return -ENOMEM;

    uring->engine = (struct spw_engine){.submit = submit, .stop = stop};
    for (unsigned i = 0; i < count; i++) {
        int status = add_ring(uring, &remaining, fallbacks);

        if (status) {
            stop(&uring->engine);
            return status;
        }
    }
    *engine = &uring->engine;
    return 0;
}
