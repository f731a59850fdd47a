#include "run/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/array.h"
#include "base/error.h"
#include "base/thread.h"
#include "host/memory.h"

#define BUFFER_BYTES (8 * SPW_MIB)

/* Sleeping overshoots by about this much, so the end of a step is waited out on the CPU. */
#define SPIN_NS (100 * SPW_NS_PER_US)

struct replay_tensor {
    struct spw_tensor_info info;
    spw_tensor handle;
    uint64_t version;
    bool is_used;
    char *input;
};

static uint64_t seed_of(const struct replay *replay, const struct replay_tensor *tensor)
{
    return pattern_seed((uint64_t)(tensor - replay->tensors), tensor->version);
}

static struct replay_tensor *find_tensor(struct replay *replay, spw_tensor handle)
{
    size_t index = 0;

    spw_program_tensor_index(replay->program, handle, &index);
    return &replay->tensors[index];
}

static void count_mismatch(struct replay *replay, const struct replay_tensor *tensor,
                           const char *where, const char *step)
{
    if (!replay->mismatches++)
        snprintf(replay->first_mismatch, sizeof replay->first_mismatch,
                 "'%s' held wrong bytes in iteration %" PRIu64 ", %s '%s'", tensor->info.name,
                 replay->iterations, where, step);
}

static int list_tensors(struct replay *replay)
{
    struct spw_tensor_info info = {.struct_size = sizeof info};
    struct spw_step_info step = {.struct_size = sizeof step};
    SPW_ARRAY(struct replay_tensor) tensors = {0};
    spw_tensor handle;
    int status = 0;

    while (!status && !spw_program_describe_tensor(replay->program, tensors.count, &info, &handle))
        status = SPW_ARRAY_PUSH(&tensors, (struct replay_tensor){.info = info, .handle = handle});
    replay->tensors = tensors.items;
    replay->tensor_count = tensors.count;

    for (; !status && !spw_program_describe_step(replay->program, replay->step_count, &step);
         replay->step_count++) {
        for (size_t i = 0; tensors.count && i < step.read_count + step.write_count; i++)
            find_tensor(replay,
                        i < step.read_count ? step.reads[i] : step.writes[i - step.read_count])
                ->is_used = true;
    }
    return status;
}

static int load_tensor(struct replay *replay, const struct replay_tensor *tensor)
{
    int status = 0;

    for (uint64_t offset = 0; !status && offset < tensor->info.size_bytes; offset += BUFFER_BYTES) {
        uint64_t size = spw_min(BUFFER_BYTES, tensor->info.size_bytes - offset);
        const char *data = replay->buffer;

        pattern_write(replay->buffer, seed_of(replay, tensor), offset, size);
        status =
            tensor->info.kind == SPW_TENSOR_CONST
                ? spw_program_load(replay->program, tensor->handle, offset, data, size, SPW_FOREVER)
                : spw_frame_write(replay->frame, tensor->handle, offset, data, size, SPW_FOREVER);
    }
    return status;
}

/* The inputs lie outside every tier, so nothing else would stop them before the OOM killer. */
static int check_room_for_inputs(const struct replay *replay)
{
    uint64_t total_bytes = 0;

    for (size_t i = 0; i < replay->tensor_count; i++)
        if (replay->tensors[i].is_used && replay->tensors[i].info.kind == SPW_TENSOR_INPUT)
            total_bytes += replay->tensors[i].info.size_bytes;
    return total_bytes ? spw_memory_check("the sum of the inputs", total_bytes) : 0;
}

int replay_open(struct replay *replay)
{
    int status = list_tensors(replay);

    if (!status)
        status = check_room_for_inputs(replay);

    if (!status && !(replay->buffer = spw_allocate(BUFFER_BYTES, 1)))
        status = -ENOMEM;
    if (!status)
        status = spw_frame_open(replay->program, replay->compute->stream, &replay->frame);
    for (size_t i = 0; !status && i < replay->tensor_count; i++) {
        struct replay_tensor *tensor = &replay->tensors[i];
        uint32_t kind = tensor->is_used ? tensor->info.kind : SPW_TENSOR_TEMP;

        progress_show(replay->progress, 0, "loading tensor", i, replay->tensor_count);
        if (kind == SPW_TENSOR_CONST || kind == SPW_TENSOR_STATE)
            status = load_tensor(replay, tensor);
        else if (kind == SPW_TENSOR_INPUT &&
                 !(tensor->input = spw_allocate(tensor->info.size_bytes, 1)))
            status = spw_fail(-ENOMEM, "there is no memory for the input '%s'", tensor->info.name);
    }
    return status;
}

void replay_close(struct replay *replay)
{
    spw_frame_close(replay->frame);
    for (size_t i = 0; i < replay->tensor_count; i++)
        free(replay->tensors[i].input);
    free(replay->tensors);
    free(replay->buffer);
}

static int supply_inputs(struct replay *replay)
{
    int status = 0;

    for (size_t i = 0; !status && i < replay->tensor_count; i++) {
        struct replay_tensor *tensor = &replay->tensors[i];

        if (!tensor->input)
            continue;
        tensor->version++;
        compute_write(compute_on_cpu(), replay->verify, tensor->input, tensor->info.size_bytes,
                      seed_of(replay, tensor));
        status = spw_frame_set_input(replay->frame, tensor->handle, tensor->input);
    }
    return status;
}

static void wait_until(uint64_t end_ns)
{
    if (end_ns > spw_now_ns() + SPIN_NS) {
        struct timespec wake = {(time_t)((end_ns - SPIN_NS) / SPW_NS_PER_S),
                                (long)((end_ns - SPIN_NS) % SPW_NS_PER_S)};

        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL) == EINTR)
            continue;
    }
    while (spw_now_ns() < end_ns)
        continue;
}

static int compute_step(struct replay *replay, const struct spw_step_info *step)
{
    for (size_t i = 0; i < step->read_count; i++) {
        const struct replay_tensor *tensor = find_tensor(replay, step->reads[i]);
        int result = compute_check(replay->compute, replay->verify,
                                   spw_tensor_data(replay->frame, tensor->handle),
                                   tensor->info.size_bytes, seed_of(replay, tensor));

        if (result < 0)
            return result;
        if (result)
            count_mismatch(replay, tensor, "at step", step->name);
    }
    for (size_t i = 0; i < step->write_count; i++) {
        struct replay_tensor *tensor = find_tensor(replay, step->writes[i]);

        tensor->version++;
        int status = compute_write(replay->compute, replay->verify,
                                   spw_tensor_data(replay->frame, tensor->handle),
                                   tensor->info.size_bytes, seed_of(replay, tensor));
        if (status)
            return status;
    }
    return 0;
}

static int run_step(struct replay *replay, size_t index)
{
    struct spw_step_info step = {.struct_size = sizeof step};
    int status = spw_program_describe_step(replay->program, index, &step);

    progress_show(replay->progress, replay->iterations, "step", index, replay->step_count);
    if (!status)
        status = spw_step_begin(replay->frame, SPW_FOREVER);
    if (status)
        return status;

    uint64_t end_ns = spw_now_ns() + step.duration_ns;
    status = compute_step(replay, &step);
    if (status)
        return status;
    wait_until(end_ns);
    return spw_step_end(replay->frame);
}

/* Checks the part of a tensor that has been read into the buffer. */
static bool piece_matches(const struct replay *replay, const struct replay_tensor *tensor,
                          uint64_t offset, uint64_t size_bytes)
{
    uint64_t width_bytes = replay->verify == VERIFY_FULL ? SPW_IO_UNIT_BYTES : SAMPLE_BYTES;
    bool matches = true;

    for (uint64_t at = 0; at < size_bytes; at += SPW_IO_UNIT_BYTES)
        matches &= pattern_matches(replay->buffer + at, seed_of(replay, tensor), offset + at,
                                   spw_min(width_bytes, size_bytes - at));
    return matches;
}

static int check_kind(struct replay *replay, enum spw_tensor_kind kind)
{
    for (size_t i = 0; i < replay->tensor_count; i++) {
        const struct replay_tensor *tensor = &replay->tensors[i];
        bool matches = true;

        if (tensor->info.kind != kind || !tensor->is_used)
            continue;
        for (uint64_t offset = 0; offset < tensor->info.size_bytes; offset += BUFFER_BYTES) {
            uint64_t size = spw_min(BUFFER_BYTES, tensor->info.size_bytes - offset);
            int status = spw_frame_read(replay->frame, tensor->handle, offset, replay->buffer, size,
                                        SPW_FOREVER);

            if (status)
                return status;
            matches &= piece_matches(replay, tensor, offset, size);
        }
        if (!matches)
            count_mismatch(replay, tensor, "when read back as",
                           kind == SPW_TENSOR_STATE ? "state" : "output");
    }
    return 0;
}

int replay_iteration(struct replay *replay)
{
    int status = supply_inputs(replay);

    replay->iterations++;
    if (!status)
        status = spw_frame_begin(replay->frame);
    for (size_t i = 0; !status && i < replay->step_count; i++)
        status = run_step(replay, i);
    if (!status)
        status = spw_frame_end(replay->frame, SPW_FOREVER);
    return status || replay->verify != VERIFY_FULL ? status : check_kind(replay, SPW_TENSOR_OUTPUT);
}

int replay_check_results(struct replay *replay)
{
    int status = replay->verify == VERIFY_FULL ? 0 : check_kind(replay, SPW_TENSOR_OUTPUT);

    return status ? status : check_kind(replay, SPW_TENSOR_STATE);
}
