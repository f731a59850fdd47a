/* Planning in the background, when it is slow and when it fails. */
#include <semaphore.h>

#include "base/error.h"
#include "learn/script.h"

static atomic_bool is_gated, fails;
static sem_t gate;

__typeof__(spw_layout_solve) __real_spw_layout_solve;

int __wrap_spw_layout_solve(const spw_layout *layout, const struct spw_layout_goal *goal,
                            uint64_t *offsets_bytes, struct spw_layout_result *result)
{
    if (is_gated)
        sem_wait(&gate);
    if (fails)
        return spw_fail(-ENOMEM, "the solver gave up");
    return __real_spw_layout_solve(layout, goal, offsets_bytes, result);
}

static void iterations_go_on_from_the_pool_while_a_plan_is_made(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    spw_program *program = actor->stage->program;

    sem_init(&gate, 0, 0);
    play(actor, "a=1024");
    is_gated = true;
    for (int i = 0; i < 3; i++)
        assert_ok(script_run(actor, "a=4096"));
    assert_int_equal(program_number(program, "plan.overflows"), 3);
    assert_int_equal(program_number(program, "plan.height_bytes"), 1024);
    assert_fails(spw_program_await_plan(program, 0), -ETIMEDOUT, "waiting for the plan");
    assert_fails(spw_program_freeze(program, 0), -ETIMEDOUT, "waiting for the plan");

    is_gated = false;
    sem_post(&gate);
    assert_int_equal(settled_number(actor->stage, "plan.replans"), 1);
    assert_int_equal(settled_number(actor->stage, "plan.frozen"), 0);
    assert_int_equal(play(actor, "a=4096"), 0);
    solo_close(actor);
}

static void a_plan_that_failed_is_reported_and_tried_again(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    spw_program *program = actor->stage->program;

    /* First with no plan at all, and then with one that is too small. */
    for (int round = 0; round < 2; round++) {
        const char *script = round ? "a=4096; a-" : "a=1024; a-";

        fails = true;
        assert_ok(script_run(actor, script));
        assert_ok(script_run(actor, script));
        assert_fails(spw_program_await_plan(program, PATIENCE_NS), -ENOMEM,
                     "planning failed: the solver gave up");
        assert_int_equal(spw_program_freeze(program, PATIENCE_NS), -ENOMEM);
        fails = false;
        assert_int_equal(settled_number(actor->stage, "plan.height_bytes"), round ? 4096 : 1024);
        assert_int_equal(play(actor, "%s", script), 0);
    }
    solo_close(actor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iterations_go_on_from_the_pool_while_a_plan_is_made),
        cmocka_unit_test(a_plan_that_failed_is_reported_and_tried_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
