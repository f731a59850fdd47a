/* Programs that record, with iterations that depart from their plans. */
#include "record/take.h"
#include "soak/venue.h"

/* With more, a step would outgrow the budget. */
enum { MOST_STATE_BYTES = 40000 };

struct recital {
    struct player player;
    struct take usual;
};

static void *start(struct hand *hand)
{
    struct venue *venue = hand->venue;
    struct recital *recital = malloc(sizeof *recital);
    spw_options *options = make_options("%s program.%s_size=900K", hand_settings(hand),
                                        venue->pools[SPW_TIER_DEVICE] ? "device" : "host");

    *recital = (struct recital){{venue->manager, .timeout_ns = PATIENCE_NS},
                                usual_take(random_next(&hand->seed))};
    player_enter(&recital->player, options);
    spw_options_destroy(options);
    hand_show(hand, recital->player.program);
    return recital;
}

static void take_turn(struct hand *hand)
{
    struct recital *recital = hand->work;
    struct player *player = &recital->player;
    struct take take = vary_take(&recital->usual, &hand->seed);

    recital->usual.state_bytes = spw_min(recital->usual.state_bytes, MOST_STATE_BYTES);
    play_take(player, &take);
    soak.tallies[take.abandons ? TALLY_ABANDONED : TALLY_RECORDING]++;
    for (char key = 'a'; key != 'a' + KEYS; key++) {
        const struct live_key *live = player_key(player, key);

        if (!live->bytes || !one_time_in(&hand->seed, 4))
            continue;
        assert_ok(player_read_back(player, key));
        soak.tallies[TALLY_CHECKED_BYTES] += live->size_bytes;
        if (kind_of_key(key) == SPW_TENSOR_OUTPUT)
            hand_hold(hand, player->frame, live->handle, live->bytes, live->size_bytes);
    }
    if (one_time_in(&hand->seed, 2))
        assert_ok(spw_program_await_plan(player->program, PATIENCE_NS));
    if (one_time_in(&hand->seed, 30)) {
        player_reopen(player);
        recital->usual.state_bytes = 0;
    }
}

static void finish(struct hand *hand)
{
    player_leave(&((struct recital *)hand->work)->player);
}

/* The player keeps the bytes of an iteration until the next begins. */
static void rest(struct hand *hand)
{
    struct recital *recital = hand->work;

    player_begin(&recital->player);
    player_abandon(&recital->player);
}

const struct trade recording_trade = {"recording", start, take_turn, finish, rest};
