#include "runtime/flush.h"

#include <stdio.h>
#include <string.h>

#include "base/thread.h"
#include "runtime/contents.h"
#include "runtime/loans.h"

/* Long enough to keep a drive's queue full, and soon over once a timeout has passed. */
#define WRITE_BACK_BYTES (64 * SPW_MIB)

/* The goal has the edition above the tensor, so that no earlier sync passes for this one. */
static int sync_file(void *context, uint64_t goal)
{
    const struct spw_graph *graph = context;

    return spw_lent_file_sync(graph->tensors.items[(uint32_t)goal].loan->file);
}

void spw_flush_init(struct spw_flush *flush, const struct spw_graph *graph)
{
    /* The kernel reports a lost write only once. */
    *flush = (struct spw_flush){.sync = {sync_file, (void *)graph, .reports_every_failure = true}};
}

/* The run is not disturbed: it may write these bytes home once more, but never older ones. */
static int write_back(struct spw_replay *replay, uint32_t index, uint64_t deadline_ns)
{
    struct spw_flush_course *course = &replay->flush.course;
    const struct spw_graph_tensor *tensor = &replay->program->graph.tensors.items[index];
    int status = spw_filling_check_read(&replay->state, index, 0, tensor->size_bytes);

    while (!status && course->written_bytes < tensor->size_bytes) {
        if (course->sent_bytes) {
            status = spw_executor_finish_detour(replay->executor, tensor->name, deadline_ns);
            course->written_bytes += status ? 0 : course->sent_bytes;
            course->sent_bytes = status == -ETIMEDOUT ? course->sent_bytes : 0;
            continue;
        }
        struct spw_site latest = spw_replay_find_latest(replay, index, course->written_bytes);
        struct spw_endpoint home = spw_loan_locate(tensor, course->written_bytes);
        uint64_t size_bytes = spw_min(latest.size_bytes, WRITE_BACK_BYTES);

        if (latest.is_lent && home.file && home.file->has_failed_sync) {
            status =
                spw_fail(-EIO, "'%s' may be lost: it lies only in '%s', where a sync has failed",
                         tensor->name, home.file->path);
        } else if (latest.is_lent) {
            course->written_bytes += latest.size_bytes;
        } else if (spw_is_host_memory(latest.start) && spw_is_host_memory(home)) {
            memcpy(home.memory, latest.start.memory, size_bytes);
            course->written_bytes += size_bytes;
            if (!spw_time_left(deadline_ns))
                status = spw_fail(-ETIMEDOUT, "timed out writing '%s' back", tensor->name);
        } else {
            spw_executor_begin_detour(replay->executor, latest.start, home, size_bytes);
            course->sent_bytes = size_bytes;
        }
    }
    return status;
}

/* One tensor's failure does not keep the others from being saved. False after a timeout. */
static bool note_result(struct spw_flush *flush, int status)
{
    if (status && status != -ETIMEDOUT) {
        flush->course.status = status;
        snprintf(flush->message, sizeof flush->message, "%s", spw_last_error());
    }
    return status != -ETIMEDOUT;
}

static int write_all_back(struct spw_replay *replay, uint64_t deadline_ns)
{
    const struct spw_graph *graph = &replay->program->graph;
    struct spw_flush *flush = &replay->flush;
    struct spw_flush_course *course = &flush->course;

    for (; course->written_count < graph->tensors.count; course->written_count++) {
        if (spw_is_lent(&graph->tensors.items[course->written_count], SPW_TENSOR_STATE) &&
            !note_result(flush, write_back(replay, course->written_count, deadline_ns)))
            return -ETIMEDOUT;
        course->written_bytes = 0;
    }
    for (; course->synced_count < graph->tensors.count; course->synced_count++) {
        const struct spw_loan *loan = graph->tensors.items[course->synced_count].loan;
        uint64_t goal = (uint64_t)flush->edition << 32 | course->synced_count;

        if (loan && loan->owns_file && loan->file->is_written &&
            !note_result(flush, spw_chore_do(&flush->sync, replay->program->manager->mover,
                                             loan->file->path, goal, deadline_ns)))
            return -ETIMEDOUT;
    }

    int status = course->status;
    if (!status)
        return 0;
    spw_flush_start_over(flush);
    return spw_fail(status, "%s", flush->message);
}

int spw_flush(struct spw_replay *replay, uint64_t deadline_ns)
{
    int status = spw_visit_plan(replay->program, SPW_TO_LOOK, deadline_ns);
    if (status)
        return status;

    status = spw_executor_come_to_rest(replay->executor, deadline_ns);
    if (!status)
        status = write_all_back(replay, deadline_ns);
    spw_leave_plan(replay->program);
    return status;
}
