/* The checking mode, and finding a tensor from a pointer. */
#include "learn/script.h"

static bool plans_wrongly;

__typeof__(spw_layout_solve) __real_spw_layout_solve;

/* Puts the first two buffers at one offset. */
int __wrap_spw_layout_solve(const spw_layout *layout, const struct spw_layout_goal *goal,
                            uint64_t *offsets_bytes, struct spw_layout_result *result)
{
    int status = __real_spw_layout_solve(layout, goal, offsets_bytes, result);

    if (plans_wrongly)
        offsets_bytes[0] = offsets_bytes[1] = 0;
    return status;
}

static void begin_step(struct actor *actor, const char *script)
{
    assert_ok(script_begin_step(actor, &script, 0));
}

static struct actor *begin_checked(const char *script)
{
    struct actor *actor = solo_open(ON_HOST, "program.check=true");

    play(actor, "%s", script);
    assert_ok(actor_begin(actor));
    return actor;
}

static void an_overrun_is_found_when_its_step_ends(void **state)
{
    struct actor *actor = begin_checked("a=1024 b=1024");

    begin_step(actor, "a=1024 b=1000");
    address_of(actor, 'a')[1024] = 0;
    assert_fails(actor_end_step(actor), -EFAULT,
                 "byte 1024 of 'a' was written, but it has only 1024");
    address_of(actor, 'b')[1003] = 0;
    assert_fails(actor_end_step(actor), -EFAULT,
                 "byte 1003 of 'b' was written, but it has only 1000");
    assert_ok(actor_end_step(actor));
    assert_ok(actor_end(actor));
    solo_close(actor);
}

static void a_write_after_release_is_found_when_the_slot_is_next_used(void **state)
{
    struct actor *actor = begin_checked("a=1024-; b=1024");

    assert_ok(script_run_steps(actor, "a=1024-"));
    assert_memory_equal(address_of(actor, 'a'), address_of(actor, 'a') + 1, 1023);
    address_of(actor, 'a')[77] = 0;
    assert_fails(script_run_steps(actor, "b=1024"), -EFAULT,
                 "byte 77 of 'a' was written after its release, in the slot of 'b'");
    assert_ok(script_run_steps(actor, "b=1024-"));
    solo_close(actor);
}

static void any_other_stray_write_is_found_when_the_iteration_ends(void **state)
{
    struct actor *actor = begin_checked("a=1024 b=4096");

    assert_ok(script_run_steps(actor, "a=1024 b=4096-"));
    address_of(actor, 'b')[2000] = 0;
    assert_fails(actor_end(actor), -EFAULT, "byte 2000 of 'b' was written after its release");
    assert_ok(actor_end(actor));

    assert_ok(actor_begin(actor));
    assert_ok(script_run_steps(actor, "a=1024"));
    address_of(actor, 'b')[2000] = 0;
    assert_fails(actor_end(actor), -EFAULT, "which no tensor of this iteration has had");
    solo_close(actor);
}

static void a_wrong_plan_is_found_before_the_step_runs(void **state)
{
    plans_wrongly = true;
    struct actor *actor = begin_checked("a=1024; b=1024");
    plans_wrongly = false;

    assert_ok(script_run_steps(actor, "a=1024"));
    assert_fails(script_run_steps(actor, "b=1024"), -EFAULT, "'b' overlaps 'a' from byte 0");
    assert_ok(actor_abandon(actor));
    solo_close(actor);
}

static void that_of_a_declared_program_is_found_when_it_is_made(void **state)
{
    spw_manager *manager = open_manager("device.kind=none host.size=1M program.check=true");
    spw_program *program = make_program("tensor a 1024 temp\ntensor b 1024 temp\n"
                                        "step f 0 w=a\nstep g 0 w=b\nstep h 0 r=a,b\n");

    plans_wrongly = true;
    int status = spw_program_plan(program, manager, NULL);
    plans_wrongly = false;
    assert_fails(status, -EFAULT,
                 "bytes 0 to 1024 of 'a' are read where their latest version is not");
    spw_program_destroy(program);
    spw_manager_close(manager);
}

static void assert_found(struct actor *actor, const char *pointer, char key, uint64_t offset_bytes)
{
    spw_tensor tensor;
    uint64_t found_bytes;

    assert_ok(spw_tensor_find(actor->frame, pointer, &tensor, &found_bytes));
    assert_int_equal(tensor, handle_of(actor, key));
    assert_int_equal(found_bytes, offset_bytes);
}

static void a_pointer_gives_its_tensor_and_offset(void **state)
{
    struct actor *actor = solo_open(ON_HOST, "");
    spw_tensor tensor;
    uint64_t offset;

    for (int iteration = 0; iteration < 2; iteration++) {
        assert_ok(actor_begin(actor));
        assert_ok(
            script_run_steps(actor, "a=1000 i=1000 w=1000 s=1000 y=1000 c=1000? d=1000 e=9-"));
        assert_fails(spw_tensor_find(actor->frame, NULL, &tensor, &offset), -EINVAL, "not allowed");
        assert_ok(script_run_steps(actor, "d- b=10<d+500"));
        begin_step(actor, "b");
        for (const char *key = "aiwsyc"; *key; key++) {
            char *data = address_of(actor, *key);

            assert_found(actor, data, *key, 0);
            assert_found(actor, data + 999, *key, 999);
            assert_int_equal(spw_tensor_find(actor->frame, data + 1000, &tensor, &offset), -ENOENT);
        }
        assert_found(actor, address_of(actor, 'b'), 'd', 500);
        assert_fails(spw_tensor_find(actor->frame, address_of(actor, 'e'), &tensor, &offset),
                     -ENOENT, "no live tensor");
        assert_fails(spw_tensor_find(actor->frame, NULL, NULL, &offset), -EINVAL, "NULL");
        assert_ok(actor_end_step(actor));
        assert_ok(actor_end(actor));
    }
    solo_close(actor);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_overrun_is_found_when_its_step_ends),
        cmocka_unit_test(a_write_after_release_is_found_when_the_slot_is_next_used),
        cmocka_unit_test(any_other_stray_write_is_found_when_the_iteration_ends),
        cmocka_unit_test(a_wrong_plan_is_found_before_the_step_runs),
        cmocka_unit_test(that_of_a_declared_program_is_found_when_it_is_made),
        cmocka_unit_test(a_pointer_gives_its_tensor_and_offset),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
