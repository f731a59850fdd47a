/* Seeded iterations of every shape, under seeded options, against the actor's model. */
#include <inttypes.h>

#include "learn/plot.h"
#include "learn/script.h"

enum { ACTORS = 3 };

static const char *const layouts[] = {"auto", "bump", "groups", "greedy"};

struct choices {
    bool checks, zeroes, keeps_buffer, manages_outputs;
    uint64_t layout, shrink_after;
};

static struct choices random_choices(uint64_t seed)
{
    uint64_t bits = random_next(&seed);

    return (struct choices){!(bits & 3), !(bits & 12),  bits & 16,
                            bits & 96,   bits >> 7 & 3, (bits >> 9 & 3) * 3};
}

static const char *truth(bool value)
{
    return value ? "true" : "false";
}

static struct stage open_stage(enum site site, uint64_t seed, const struct choices *choices)
{
    if (site == ON_GPU)
        plug_in_gpu(seed, 100);
    return stage_open(site,
                      "program.check=%s program.zero=%s program.keep_buffer=%s "
                      "program.manage_outputs=%s program.layout=%s program.shrink_after=%" PRIu64
                      " pool.redzone=auto",
                      truth(choices->checks), truth(choices->zeroes), truth(choices->keeps_buffer),
                      truth(choices->manages_outputs), layouts[choices->layout],
                      choices->shrink_after);
}

static struct actor *open_actor(struct stage *stage, uint64_t seed, const struct choices *choices)
{
    struct actor *actor = actor_open(stage, seed);

    actor->expects_zeros = choices->zeroes;
    actor->owns_outputs = !choices->manages_outputs;
    return actor;
}

static void improvise(enum site site, uint64_t seed)
{
    struct choices choices = random_choices(seed);
    struct stage stage = open_stage(site, seed, &choices);
    struct plot plot = random_plot(seed);
    struct worker bystander = worker_open(site == ON_GPU);
    struct keepsake keepsakes[KEEPSAKES] = {0};
    struct actor *actors[ACTORS];
    uint64_t chance = seed, frozen_at = random_below(&chance, 100);

    for (int i = 0; i < ACTORS; i++)
        actors[i] = open_actor(&stage, random_next(&chance), &choices);
    for (uint64_t i = 0; i < 30; i++) {
        struct actor **actor = &actors[random_below(&chance, ACTORS)];

        if (!random_below(&chance, 15)) {
            actor_close(*actor);
            *actor = open_actor(&stage, random_next(&chance), &choices);
        }
        (*actor)->keeps_state_size = i >= frozen_at;
        if (i == frozen_at && program_number(stage.program, "program.iterations"))
            assert_ok(spw_program_freeze(stage.program, PATIENCE_NS));
        if (plot_improvise(*actor, &plot, keepsakes, &bystander) || wrong_reads)
            fail_now("seed %" PRIu64 ", iteration %" PRIu64 ": %lu wrong reads; %s", seed, i,
                     wrong_reads, spw_last_error());
        if (random_below(&chance, 2))
            assert_ok(spw_program_await_plan(stage.program, PATIENCE_NS));
    }
    for (int i = 0; i < ACTORS; i++)
        actor_close(actors[i]);
    spw_program_destroy(stage.program);
    stage.program = NULL;
    for (int i = 0; i < KEEPSAKES; i++)
        assert_ok(keepsake_release(&keepsakes[i], &bystander));
    worker_close(&bystander);
    stage_close(&stage);
}

static void improvise_many(enum site site, uint64_t count)
{
    for (uint64_t seed = 0; seed < (SANITIZED ? count / 3 : count); seed++)
        improvise(site, 1000000 * site + seed);
}

static void every_byte_is_right_on_the_host(void **state)
{
    improvise_many(ON_HOST, 90);
}

static void every_byte_is_right_on_the_emulated_device(void **state)
{
    improvise_many(ON_EMULATED, 18);
}

static void every_byte_is_right_on_streams(void **state)
{
    improvise_many(ON_GPU, 18);
}

static void converge(uint64_t seed)
{
    struct choices choices = random_choices(seed);
    struct plot plot = random_plot(seed), shapes[6];
    uint64_t chance = seed, count = 1 + random_below(&chance, SPW_COUNT(shapes));

    choices.shrink_after = seed % 2 * 256;
    struct stage stage = open_stage(ON_HOST, seed, &choices);
    struct actor *actor = open_actor(&stage, seed, &choices);
    /* A shape depends on whether these are there yet to be viewed. */
    play(actor, "s t v=%d w=%d", CONST_BYTES, CONST_BYTES);
    for (uint64_t i = 0; i < count; i++) {
        shapes[i] = i == 3 ? random_plot(~seed) : vary_plot(&plot, random_next(&chance));
        assert_ok(plot_run(actor, &shapes[i]));
        if (random_below(&chance, 2))
            assert_ok(spw_program_await_plan(stage.program, PATIENCE_NS));
    }

    uint64_t replans = settled_number(&stage, "plan.replans");
    uint64_t overflows = settled_number(&stage, "plan.overflows");
    for (int i = 0; i < 15; i++)
        assert_ok(plot_run(actor, &shapes[random_below(&chance, count)]));
    if (settled_number(&stage, "plan.replans") != replans ||
        settled_number(&stage, "plan.overflows") != overflows)
        fail_now("seed %" PRIu64 " has not converged", seed);
    actor_close(actor);
    stage_close(&stage);
}

static void shapes_that_were_seen_once_cause_no_overflow_and_no_replan(void **state)
{
    for (uint64_t seed = 0; seed < (SANITIZED ? 50 : 200); seed++)
        converge(seed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_byte_is_right_on_the_host),
        cmocka_unit_test(every_byte_is_right_on_the_emulated_device),
        cmocka_unit_test(every_byte_is_right_on_streams),
        cmocka_unit_test(shapes_that_were_seen_once_cause_no_overflow_and_no_replan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
