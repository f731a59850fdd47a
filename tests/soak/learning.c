/* Programs that learn, from a pool that other threads use too. */
#include "learn/plot.h"
#include "soak/venue.h"

struct lesson {
    struct stage stage;
    struct plot plot;
    struct actor *actor;
    struct keepsake keepsakes[KEEPSAKES];
};

static void *start(struct hand *hand)
{
    struct venue *venue = hand->venue;
    bool has_device = venue->pools[SPW_TIER_DEVICE];
    struct lesson *lesson = malloc(sizeof *lesson);
    spw_program *program;

    *lesson = (struct lesson){{has_device ? ON_EMULATED : ON_HOST, venue->manager,
                               .pool = venue->pools[has_device ? SPW_TIER_DEVICE : SPW_TIER_HOST]},
                              .plot = random_plot(random_next(&hand->seed))};
    assert_ok(spw_program_create(&program));
    stage_replace_program(&lesson->stage, program);
    hand_show(hand, program);
    lesson->actor = actor_open(&lesson->stage, random_next(&hand->seed));
    return lesson;
}

static void take_turn(struct hand *hand)
{
    struct lesson *lesson = hand->work;
    struct actor *actor = lesson->actor;

    assert_ok(plot_improvise(actor, &lesson->plot, lesson->keepsakes, &actor->worker));
    soak.tallies[TALLY_LEARNING]++;
    if (one_time_in(&hand->seed, 50)) {
        actor_close(actor);
        lesson->actor = actor_open(&lesson->stage, random_next(&hand->seed));
    }
}

static void finish(struct hand *hand)
{
    struct lesson *lesson = hand->work;

    actor_close(lesson->actor);
    spw_program_destroy(lesson->stage.program);
    for (int i = 0; i < KEEPSAKES; i++)
        assert_ok(keepsake_release(&lesson->keepsakes[i], &(struct worker){0}));
}

const struct trade learning_trade = {"learning", start, take_turn, finish, NULL};
