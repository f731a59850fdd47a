#include "soak/patience.h"

#include <unistd.h>

#include "learn/worker.h"
#include "soak/weather.h"

_Thread_local struct patience patience;

static uint64_t begin_call(const char *name)
{
    *patience.call = name;
    if (one_time_in(&patience.seed, 4))
        return SPW_FOREVER;
    return random_below(&patience.seed, 1ull << random_below(&patience.seed, 25));
}

/* Some calls start over, so the timeout has to grow. Any other error is for the rig to judge. */
static bool must_repeat(int *status, uint64_t *timeout_ns)
{
    bool is_explained = *status && weather_explains(*status, spw_last_error());
    bool is_hasty = *status == -ETIMEDOUT && *timeout_ns != SPW_FOREVER;

    if ((is_explained || is_hasty) && patience.gives_up)
        *status = -ECANCELED;
    if ((!is_explained && !is_hasty) || patience.gives_up) {
        *patience.call = NULL;
        return false;
    }
    if (is_hasty)
        *timeout_ns = spw_min(2 * *timeout_ns + SPW_NS_PER_US, PATIENCE_NS);
    else
        usleep(random_below(&patience.seed, 2000));
    return true;
}

/* Among the parameters is `timeout_ns`, whose value is replaced. */
#define PATIENT(name, parameters, arguments)       \
    __typeof__(name) __real_##name;                \
    int __wrap_##name parameters                   \
    {                                              \
        int status;                                \
                                                   \
        timeout_ns = begin_call(#name);            \
        do                                         \
            status = __real_##name arguments;      \
        while (must_repeat(&status, &timeout_ns)); \
        return status;                             \
    }

PATIENT(spw_program_load,
        (spw_program * program, spw_tensor tensor, uint64_t offset, const void *data, uint64_t size,
         uint64_t timeout_ns),
        (program, tensor, offset, data, size, timeout_ns))
PATIENT(spw_program_await_plan, (spw_program * program, uint64_t timeout_ns), (program, timeout_ns))
PATIENT(spw_frame_write,
        (spw_frame * frame, spw_tensor tensor, uint64_t offset, const void *data, uint64_t size,
         uint64_t timeout_ns),
        (frame, tensor, offset, data, size, timeout_ns))
PATIENT(spw_frame_read,
        (spw_frame * frame, spw_tensor tensor, uint64_t offset, void *data, uint64_t size,
         uint64_t timeout_ns),
        (frame, tensor, offset, data, size, timeout_ns))
PATIENT(spw_step_begin, (spw_frame * frame, uint64_t timeout_ns), (frame, timeout_ns))
PATIENT(spw_step_use,
        (spw_frame * frame, struct spw_operand *operands, size_t count, uint64_t timeout_ns),
        (frame, operands, count, timeout_ns))
PATIENT(spw_frame_end, (spw_frame * frame, uint64_t timeout_ns), (frame, timeout_ns))
PATIENT(spw_frame_abandon, (spw_frame * frame, uint64_t timeout_ns), (frame, timeout_ns))
PATIENT(spw_output_hold,
        (spw_frame * frame, spw_tensor tensor, uint64_t timeout_ns, spw_output **output),
        (frame, tensor, timeout_ns, output))
PATIENT(spw_output_read,
        (spw_output * output, uint64_t offset, void *data, uint64_t size, uint64_t timeout_ns),
        (output, offset, data, size, timeout_ns))

/* All that a step reads passes through here. */
int __wrap_worker_check(struct worker *worker, void *tensor, const void *bytes, uint64_t size_bytes)
{
    if (size_bytes && memcmp(tensor, bytes, size_bytes) != 0)
        soak_fail("a step was given wrong bytes");
    soak.tallies[TALLY_CHECKED_BYTES] += size_bytes;
    return 0;
}
