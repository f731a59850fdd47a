#include "runtime/output.h"

#include <stdlib.h>
#include <string.h>

#include "base/sized.h"
#include "base/units.h"
#include "runtime/contents.h"
#include "runtime/piece.h"

#define BOUNCE_BYTES (8 * SPW_MIB)

/* The struct's first published size. It only grows. */
enum { FIRST_INFO_BYTES = 32 };

struct spw_output {
    struct spw_manager *manager;
    char *name;
    uint64_t size_bytes;
    struct spw_endpoint place;
    struct spw_fence written;
    bool is_copy;               /* in the pool, of a frozen frame's output */
    uint64_t porter_turn;       /* of the latest errand that filled it */
    atomic_bool has_stray_read; /* one has failed, and may have left copies behind */
    /* It has a part in a block of a pool, or else a reservation of its own. */
    struct spw_pool *pool;
    struct spw_share *share;
    struct spw_reservation reservation;
};

static int describe_as(struct spw_output *output, const char *name, uint64_t size_bytes)
{
    output->size_bytes = size_bytes;
    output->name = strdup(name);
    return output->name ? 0 : spw_fail_memory();
}

static int hold_in_pool(struct spw_runner *runner, spw_tensor tensor, uint64_t timeout_ns,
                        struct spw_output *output)
{
    struct spw_binding *binding;

    if (!runner->learner->manages_outputs)
        return spw_fail(-EINVAL,
                        "with program.manage_outputs off, outputs are the caller's already");
    int status = spw_runner_find(runner, tensor, &binding);
    if (!status && binding->kind != SPW_TENSOR_OUTPUT)
        status = spw_fail(-EINVAL, "'%s' is not an output", binding->name);
    if (!status)
        status = describe_as(output, binding->name, binding->size_bytes);
    if (status)
        return status;

    spw_pool_retain(runner->pool);
    output->pool = runner->pool;
    output->place.tier = runner->pool->tier;
    output->is_copy = runner->is_frozen;
    status =
        spw_runner_share_output(runner, binding, timeout_ns, &output->share, &output->place.memory);
    if (!status)
        status = spw_fence_set(&output->written, runner->lane);
    if (status) {
        spw_pool_leave_share(output->pool, output->share, runner->lane);
        output->share = NULL;
    }
    return status;
}

static int reserve_in(struct spw_tier_owner *owner, uint64_t size_bytes, uint64_t deadline_ns,
                      struct spw_reservation *reservation)
{
    struct spw_region_request request = {size_bytes, SPW_SECTOR_BYTES, size_bytes, size_bytes};

    if (!owner->size_bytes)
        return -EAGAIN;
    if (owner->tier == SPW_TIER_DISK)
        return spw_tier_reserve_by(owner, size_bytes, deadline_ns, reservation);
    int status = spw_tier_reserve_region(owner, &request, reservation);
    if (status != -EAGAIN)
        return status;
    spw_tier_reclaim(owner, NULL);
    return spw_tier_claim_region(owner, &request, deadline_ns, reservation);
}

/* The device comes last: plans need it most, and its allocations can stall every stream. */
static int reserve(struct spw_output *output, uint64_t deadline_ns)
{
    static const enum spw_tier tiers[] = {SPW_TIER_HOST, SPW_TIER_DISK, SPW_TIER_DEVICE};
    int status = -EAGAIN;

    for (size_t i = 0; status == -EAGAIN && i < SPW_COUNT(tiers); i++)
        status = reserve_in(&output->manager->tiers[tiers[i]],
                            spw_round_up(output->size_bytes, SPW_SECTOR_BYTES), deadline_ns,
                            &output->reservation);
    if (status == -EAGAIN)
        return spw_fail(status,
                        "no tier has room to hold the %s of '%s'; release other outputs, or keep "
                        "some room out of plans with host.headroom",
                        SPW_SIZE(output->size_bytes), output->name);
    if (status)
        return status;

    output->place = output->reservation.start;
    if (output->place.tier != SPW_TIER_DISK || !output->manager->settings.disk_checksums)
        return 0;
    output->place.checksums =
        spw_allocate(spw_divide_up(output->size_bytes, SPW_IO_UNIT_BYTES), sizeof(uint64_t));
    return output->place.checksums ? 0 : -ENOMEM;
}

static int copy_through_heap(struct spw_frame *frame, spw_tensor tensor, uint64_t deadline_ns,
                             struct spw_output *output)
{
    char *bounce = spw_allocate(spw_min(output->size_bytes, BOUNCE_BYTES), 1);
    int status = bounce ? 0 : -ENOMEM;

    for (uint64_t offset = 0; !status && offset < output->size_bytes; offset += BOUNCE_BYTES) {
        struct spw_errand errand = {output->name, spw_endpoint_at(output->place, offset),
                                    spw_min(BOUNCE_BYTES, output->size_bytes - offset),
                                    .deadline_ns = deadline_ns};

        status = spw_frame_copy_out(frame, tensor, offset, bounce, errand.size_bytes, deadline_ns);
        if (!status)
            status = spw_porter_write(output->manager->porter, &errand, bounce);
        output->porter_turn = spw_max(output->porter_turn, errand.turn);
    }
    free(bounce);
    return status;
}

static int describe_recorded(struct spw_journal *journal, spw_tensor tensor,
                             struct spw_output *output)
{
    uint32_t key;
    int status = spw_journal_find(journal, tensor, &key);
    if (status)
        return status;

    const struct spw_graph_tensor *source = spw_journal_key(journal, key);
    if (source->kind != SPW_TENSOR_OUTPUT)
        return spw_fail(-EINVAL, "'%s' is not an output", source->name);
    return describe_as(output, source->name, journal->meanings.items[key].size_bytes);
}

static int describe_planned(struct spw_replay *replay, spw_tensor tensor, struct spw_output *output)
{
    const struct spw_graph_tensor *source;
    int status = spw_replay_find_output(replay, tensor, &source);

    return status ? status : describe_as(output, source->name, source->size_bytes);
}

/* Gives back the room of a hold that failed, as soon as nothing is written there any more. */
static bool release_unheld(struct spw_frame *frame, uint64_t deadline_ns)
{
    spw_output *output = frame->unheld;

    if (output && !spw_porter_outwait(output->manager->porter, output->porter_turn, deadline_ns))
        return false;
    spw_frame_release_unheld(frame);
    return true;
}

static int hold_copy(struct spw_frame *frame, spw_tensor tensor, uint64_t deadline_ns,
                     struct spw_output *output)
{
    int status = frame->replay ? describe_planned(frame->replay, tensor, output)
                               : describe_recorded(&frame->recorder->journal, tensor, output);

    output->place.tier = SPW_TIER_HOST;
    if (status || !output->size_bytes)
        return status;
    status = reserve(output, deadline_ns);
    if (status)
        return status;
    return output->place.tier == SPW_TIER_HOST
               ? spw_frame_copy_out(frame, tensor, 0, output->place.memory, output->size_bytes,
                                    deadline_ns)
               : copy_through_heap(frame, tensor, deadline_ns, output);
}

static void destroy(struct spw_output *output, struct spw_lane lane)
{
    struct spw_manager *manager = output->manager;

    if (output->has_stray_read)
        spw_porter_drain(manager->porter);
    spw_porter_outwait(manager->porter, output->porter_turn, SPW_FOREVER);
    spw_pool_leave_share(output->pool, output->share, lane);
    spw_pool_release(output->pool);
    if (output->reservation.size_bytes) {
        if (output->place.memory)
            spw_lane_outwait(lane);
        spw_tier_release(&manager->tiers[output->reservation.start.tier], &output->reservation);
    }
    spw_fence_free(&output->written);
    free(output->place.checksums);
    free(output->name);
    free(output);
    spw_manager_close(manager);
}

void spw_frame_release_unheld(struct spw_frame *frame)
{
    if (frame->unheld)
        destroy(frame->unheld, (struct spw_lane){0});
    frame->unheld = NULL;
}

int spw_output_hold(spw_frame *frame, spw_tensor tensor, uint64_t timeout_ns, spw_output **output)
{
    int status = spw_frame_check(frame, SPW_ANY_FRAME, SPW_BETWEEN_ITERATIONS, __func__);
    if (status || !output)
        return status ? status : spw_fail_null();

    uint64_t deadline_ns = spw_deadline(timeout_ns);
    if (!release_unheld(frame, deadline_ns))
        return spw_mover_blame_stall(frame->program->manager->mover,
                                     spw_fail(-ETIMEDOUT,
                                              "timed out waiting for the last copy of '%s'",
                                              frame->unheld->name));
    struct spw_output *held = spw_allocate(1, sizeof *held);
    if (!held)
        return -ENOMEM;

    held->manager = frame->program->manager;
    atomic_fetch_add(&held->manager->references, 1);
    status = frame->runner ? hold_in_pool(frame->runner, tensor, timeout_ns, held)
                           : hold_copy(frame, tensor, deadline_ns, held);
    if (!status)
        *output = held;
    else if (spw_porter_outwait(held->manager->porter, held->porter_turn, deadline_ns))
        destroy(held, (struct spw_lane){0});
    else
        frame->unheld = held;
    return status;
}

int spw_output_describe(const spw_output *output, struct spw_output_info *info)
{
    int status = output && info ? spw_manager_check_process(output->manager) : spw_fail_null();
    if (status)
        return status;

    struct spw_output_info own = {
        .size_bytes = output->size_bytes, .tier = output->place.tier, .data = output->place.memory};
    return spw_sized_write(info, FIRST_INFO_BYTES, &own, sizeof own);
}

int spw_output_read(spw_output *output, uint64_t offset_bytes, void *data, uint64_t size_bytes,
                    uint64_t timeout_ns)
{
    int status = output && (data || !size_bytes) ? spw_manager_check_process(output->manager)
                                                 : spw_fail_null();
    if (!status)
        status = spw_piece_check(output->name, output->size_bytes, offset_bytes, size_bytes);
    if (status || !size_bytes)
        return status;

    struct spw_errand errand = {output->name, spw_endpoint_at(output->place, offset_bytes),
                                size_bytes, .deadline_ns = spw_deadline(timeout_ns)};
    status = spw_fence_wait(&output->written, errand.deadline_ns);
    if (!status && (status = spw_porter_read(output->manager->porter, &errand, data)))
        output->has_stray_read = true;
    return status;
}

void spw_output_release(spw_output *output, void *stream)
{
    if (!output || spw_manager_check_process(output->manager))
        return;

    struct spw_lane lane = spw_lane_of(output->manager->device, stream);
    /* A copy that was made for it may still be on its way, in a lane that owns no part of it. */
    if (output->is_copy && spw_fence_precede(&output->written, lane))
        spw_fence_wait(&output->written, SPW_FOREVER);
    destroy(output, lane);
}
