/* doubles: runtime/fickle_planner */
/* Each allocation of the caller's thread fails in turn, and the call is repeated. */
#include "base/array.h"
#include "record/player.h"
#include "runtime/fickle_planner.h"
#include "runtime/walker.h"

/* The planner has a test of its own for this, and its thread would only lengthen the count. */
static _Thread_local long until_failure;
static _Thread_local bool is_armed;

__typeof__(spw_allocate) __real_spw_allocate;
__typeof__(spw_array_grow) __real_spw_array_grow;

void *__wrap_spw_allocate(size_t count, size_t item_bytes)
{
    return is_armed && !--until_failure ? NULL : __real_spw_allocate(count, item_bytes);
}

bool __wrap_spw_array_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes)
{
    if (is_armed && needed > *capacity && !--until_failure)
        return false;
    return __real_spw_array_grow(items, capacity, needed, item_bytes);
}

static void play_twice_if_need_be(struct player *player, char key)
{
    const struct move moves[] = {
        {key, .access = SPW_ACCESS_READ, .size_bytes = 70000},
        {'s', .access = SPW_ACCESS_READ | SPW_ACCESS_WRITE, .size_bytes = 9000},
        {0}};
    int status = player_step(player, moves);

    if (status) {
        assert_int_equal(status, -ENOMEM);
        assert_ok(player_step(player, moves));
    }
}

static void recording_goes_on_with_the_right_bytes(void **state)
{
    long nth = 0;

    fickleness.is_on = false;
    do {
        struct player player = player_open("emulated", "device.size=150K host.size=128K");

        until_failure = ++nth;
        for (int i = 0; i < 4; i++) {
            is_armed = true;
            player_begin(&player);
            for (const char *key = i == 2 ? "acb" : "abc"; *key; key++)
                play_twice_if_need_be(&player, *key);
            player_end(&player);
            is_armed = false;
            spw_program_await_plan(player.program, PATIENCE_NS); /* which tells of a lost offer */
        }
        assert_ok(player_read_back(&player, 's'));
        player_close(&player);
    } while (until_failure <= 0);
    assert_true(nth > 50);
}

static void so_does_a_change_of_plan(void **state)
{
    spw_manager *manager = open_manager("device.kind=emulated device.size=300K host.size=256K "
                                        "disk.path=. disk.chunk_size=64K disk.queue_depth=1 "
                                        "program.plan_time=0 program.drift=25");
    spw_program *program =
        make_program("tensor a 140000 const\ntensor b 140000 const\ntensor s 140000 state\n"
                     "step one 0 r=a\nstep two 0 r=s w=s\nstep three 0 r=b\n");
    long nth = 0;

    fickleness.is_on = true;
    assert_ok(spw_program_plan(program, manager, NULL));
    struct walker walker = walker_open(program, false);
    for (int spared_count = 0; spared_count<8; spared_count += until_failure> 0) {
        walker_iterate(&walker);
        until_failure = ++nth;
        is_armed = true;
        int status = spw_program_await_plan(program, PATIENCE_NS);
        is_armed = false;
        assert_true(!status || status == -ENOMEM);
    }
    assert_true(nth > 20 && program_number(program, "plan.replans") >= 8);
    walker_iterate(&walker);
    walker_close(&walker);
    spw_manager_close(manager);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(recording_goes_on_with_the_right_bytes),
        cmocka_unit_test(so_does_a_change_of_plan),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
