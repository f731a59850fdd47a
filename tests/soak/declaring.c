/* Declared programs that swap, with iterations that are abandoned and outputs that are held. */
#include "runtime/replaying.h"
#include "runtime/walker.h"
#include "soak/patience.h"
#include "soak/venue.h"
#include "support/random_program.h"

static void *start(struct hand *hand)
{
    struct venue *venue = hand->venue;
    spw_program *program = random_program(random_next(&hand->seed), 300000);
    struct walker *walker = malloc(sizeof *walker);

    plan_tightly(program, venue->manager, hand_settings(hand),
                 venue->pools[SPW_TIER_DEVICE] ? "program.device_size" : "program.host_size",
                 random_below(&hand->seed, 2) * random_below(&hand->seed, 300000));
    hand_show(hand, program);
    *walker = walker_open(program, false);
    return walker;
}

/* False if it was abandoned, as by a caller that does not try a step again or whose client left. */
static bool iterate(struct hand *hand, struct walker *walker)
{
    bool is_fickle = one_time_in(&hand->seed, 4);
    size_t count = is_fickle ? random_below(&hand->seed, 2 * walker->step_count) : SIZE_MAX;
    int status = 0;

    walker_begin(walker);
    for (; walker->steps_run < spw_min(count, walker->step_count); walker->steps_run++) {
        patience.gives_up = is_fickle && one_time_in(&hand->seed, 2);
        status = spw_step_begin(walker->frame, PATIENCE_NS);
        patience.gives_up = false;
        if (status)
            break;
        walker_compute(walker);
        assert_ok(spw_step_end(walker->frame));
    }
    if (status && status != -ECANCELED)
        soak_fail("no fault explains error %d of a step: %s", status, spw_last_error());

    bool is_whole = walker->steps_run == walker->step_count;
    assert_ok((is_whole ? spw_frame_end : spw_frame_abandon)(walker->frame, PATIENCE_NS));
    soak.tallies[is_whole ? TALLY_DECLARED : TALLY_ABANDONED]++;
    return is_whole;
}

static void take_turn(struct hand *hand)
{
    struct walker *walker = hand->work;
    bool has_outputs = iterate(hand, walker);

    for (size_t i = 0; i < walker->tensor_count; i++) {
        const struct walked_tensor *tensor = &walker->tensors[i];
        uint32_t kind = tensor->info.kind;

        if (!one_time_in(&hand->seed, 4))
            continue;
        if (kind == SPW_TENSOR_OUTPUT && has_outputs && tensor->is_used)
            hand_hold(hand, walker->frame, tensor->handle, tensor->bytes, tensor->info.size_bytes);
        if (kind == SPW_TENSOR_STATE && one_time_in(&hand->seed, 8))
            walker_write_state(walker, tensor);
        if (kind == SPW_TENSOR_STATE || kind == SPW_TENSOR_CONST) {
            assert_ok(walker_read_back(walker, tensor));
            soak.tallies[TALLY_CHECKED_BYTES] += tensor->info.size_bytes;
        }
    }
}

static void finish(struct hand *hand)
{
    walker_close(hand->work);
}

const struct trade declaring_trade = {"declaring", start, take_turn, finish, NULL};
