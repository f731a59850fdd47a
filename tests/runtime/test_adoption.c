/* doubles: runtime/fickle_planner support/faulty_disk */
/* Changes of plan are forced on declared programs, which must keep every byte. */
#include <pthread.h>
#include <stdio.h>

#include "runtime/fickle_planner.h"
#include "runtime/program.h"
#include "runtime/replaying.h"
#include "runtime/walker.h"
#include "support/faulty_disk.h"

static const char model[] =
    "tensor a 400000 const\ntensor b 400000 const\ntensor c 400000 const\ntensor d 400000 const\n"
    "tensor e 400000 const\ntensor s 300000 state\ntensor k 70000 state\ntensor y 200000 output\n"
    "step one 0 r=a,k w=k\nstep two 0 r=b w=y\nstep three 0 r=s w=s\nstep four 0 r=c\n"
    "step five 0 r=d\nstep six 0 r=e\n";

static int be_fickle(void **state)
{
    fickleness = (struct fickleness){.is_on = true};
    disk_faults = (struct disk_faults){0};
    return 0;
}

static void read_everything_back(struct walker *walker)
{
    for (struct walked_tensor *tensor = walker->tensors;
         tensor < walker->tensors + walker->tensor_count; tensor++)
        if (spw_kind_is_lasting(tensor->info.kind) ||
            (tensor->info.kind == SPW_TENSOR_OUTPUT && tensor->is_used))
            assert_ok(walker_read_back(walker, tensor));
}

/* Leaves an offer standing, for whoever visits next. */
static void await_offer(spw_program *program)
{
    assert_ok(spw_replanner_await(program->replanner, false, SPW_FOREVER));
}

static void change_plan(struct walker *walker, uint64_t *seed)
{
    int status;

    await_offer(walker->program);
    switch (random_below(seed, 4)) {
    case 0: /* by the next step */
        break;
    case 1:
        walker_begin(walker);
        assert_ok(spw_frame_abandon(walker->frame, PATIENCE_NS));
        break;
    case 2:
        for (int i = 0; (status = spw_program_await_plan(walker->program, 0)); i++) {
            assert_int_equal(status, -ETIMEDOUT);
            if (i < 3)
                read_everything_back(walker);
        }
        break;
    default:
        assert_ok(spw_program_await_plan(walker->program, PATIENCE_NS));
    }
    read_everything_back(walker);
}

static void random_programs_keep_their_bytes(void **state)
{
    const char *kind = *state;
    uint64_t replans = 0, migrated_bytes = 0;

    if (!SPW_WITH_CUDA && !strcmp(kind, "cuda"))
        skip();
    for (uint64_t i = 0; i < (SANITIZED ? 8 : 20); i++) {
        uint64_t seed = fickleness.seed = i + 1000 * strlen(kind);
        struct walker walker =
            walker_open_random(seed, kind, "program.plan_time=0 program.drift=25");

        for (int round = 0; round < 5 && walker.program->replanner; round++) {
            walker_iterate(&walker);
            change_plan(&walker, &seed);
        }
        walker_iterate(&walker);
        replans += program_number(walker.program, "plan.replans");
        migrated_bytes += program_number(walker.program, "plan.migrated_bytes");
        walker_close(&walker);
    }
    assert_true(replans >= 5 && migrated_bytes);
}

static spw_program *plan_model(spw_program *program, const char *settings)
{
    spw_manager *manager = open_manager("device.kind=emulated device.size=1200K host.size=1M "
                                        "disk.path=. disk.chunk_size=64K disk.queue_depth=2 "
                                        "program.plan_time=0 program.drift=25 %s",
                                        settings);

    assert_ok(spw_program_plan(program, manager, NULL));
    spw_manager_close(manager);
    return program;
}

static void faults_during_adoption_lose_nothing(void **state)
{
    struct walker walker = walker_open(plan_model(make_program(model), ""), false);
    int faults[3] = {0};

    for (int round = 0; round < 18; round++) {
        walker_iterate(&walker);
        read_everything_back(&walker);
        await_offer(walker.program);
        disk_faults.write_error = round % 3 == 0 ? ENOSPC : 0;
        disk_faults.read_error = round % 3 == 1 ? EIO : 0;
        disk_stall(round % 3 == 2);

        int status = spw_program_await_plan(walker.program,
                                            round % 3 == 2 ? 20 * SPW_NS_PER_MS : PATIENCE_NS);
        if (status)
            assert_contains(spw_last_error(), "adopting a new plan");
        faults[round % 3] += status == (int[]){-ENOSPC, -EIO, -ETIMEDOUT}[round % 3];
        disk_faults.read_error = 0;
        disk_stall(false);
        read_everything_back(&walker);
        disk_faults.write_error = 0;
        /* A copy that outlasted the timeout may have failed since. */
        if (spw_program_await_plan(walker.program, PATIENCE_NS) || round % 2)
            walker_write_state(&walker, walker_find(&walker, tensor_named(walker.program, "s")));
    }
    assert_true(faults[0] && faults[1] && faults[2]);
    walker_close(&walker);
}

static void a_frame_can_close_in_the_middle_of_it(void **state)
{
    struct walker walker = walker_open(plan_model(make_program(model), ""), false);
    int interruptions = 0;

    for (int round = 0; round < 6; round++) {
        walker_iterate(&walker);
        read_everything_back(&walker);
        await_offer(walker.program);
        interruptions += spw_program_await_plan(walker.program, 0) == -ETIMEDOUT;
        spw_frame_close(walker.frame);
        assert_ok(spw_frame_open(walker.program, NULL, &walker.frame));
        for (size_t i = 0; i < walker.tensor_count; i++)
            if (walker.tensors[i].info.kind == SPW_TENSOR_STATE)
                walker_write_state(&walker, &walker.tensors[i]);
    }
    assert_true(interruptions);
    walker_close(&walker);
}

static void weights_on_disk_are_not_written_again(void **state)
{
    char lines[4096], *end = lines;

    for (int i = 0; i < 40; i++)
        end += sprintf(end, "tensor w%d 300000 const\n", i);
    for (int i = 0; i < 40; i++)
        end += sprintf(end, "step s 0 r=w%d\n", i);
    struct walker walker = walker_open(plan_model(make_program(lines), ""), false);
    spw_manager *manager = walker.program->manager;

    for (int round = 0; round < 5; round++) {
        uint64_t written_bytes = manager_number(manager, "disk_write.bytes");

        walker_iterate(&walker);
        assert_ok(spw_program_await_plan(walker.program, PATIENCE_NS));
        /* Of 12 MB, no more than what memory held. */
        assert_in_range(manager_number(manager, "disk_write.bytes") - written_bytes, 0, 3000000);
    }
    assert_true(program_number(walker.program, "plan.replans") >= 5);
    read_everything_back(&walker);
    walker_close(&walker);
}

static void a_full_disk_is_enough(void **state)
{
    struct walker walker = walker_open(plan_model(make_program(model), "disk.size=2200K"), false);

    for (int round = 0; round < 12; round++) {
        walker_iterate(&walker);
        assert_ok(spw_program_await_plan(walker.program, PATIENCE_NS));
    }
    assert_true(program_number(walker.program, "plan.replans") >= 6);
    read_everything_back(&walker);
    walker_close(&walker);
}

static void what_always_resides_keeps_its_address(void **state)
{
    spw_program *program = make_program(model);
    spw_tensor fixed[] = {tensor_named(program, "a"), tensor_named(program, "k")};
    void *addresses[2] = {0};

    for (int i = 0; i < 2; i++)
        program->graph.tensors.items[(uint32_t)fixed[i]].residence = SPW_RESIDENCE_ALWAYS;
    struct walker walker =
        walker_open(plan_model(program, "device.size=2M program.check=true"), false);
    for (int round = 0; round < 8; round++) {
        walker_begin(&walker);
        assert_ok(spw_step_begin(walker.frame, PATIENCE_NS));
        for (int i = 0; i < 2; i++) {
            addresses[i] = round ? addresses[i] : spw_tensor_data(walker.frame, fixed[i]);
            assert_ptr_equal(spw_tensor_data(walker.frame, fixed[i]), addresses[i]);
        }
        walker_compute(&walker);
        assert_ok(spw_step_end(walker.frame));
        walker_run_steps(&walker, walker.step_count - ++walker.steps_run);
        assert_ok(spw_frame_end(walker.frame, PATIENCE_NS));
        assert_ok(spw_program_await_plan(program, PATIENCE_NS));
    }
    assert_true(program_number(program, "plan.replans") >= 8);
    walker_close(&walker);
}

static void a_frame_in_an_iteration_holds_a_new_plan_back(void **state)
{
    struct walker walker = walker_open(plan_model(make_program(model), ""), false);

    for (int freezes = 0; freezes <= 1; freezes++) {
        walker_iterate(&walker);
        walker_begin(&walker);
        walker_run_steps(&walker, 2);
        assert_ok(
            (freezes ? spw_program_freeze : spw_program_await_plan)(walker.program, PATIENCE_NS));
        assert_int_equal(program_number(walker.program, "plan.replans"), freezes);
        walker_run_steps(&walker, walker.step_count - 2);
        assert_ok(spw_frame_end(walker.frame, PATIENCE_NS));
    }
    for (int i = 0; i < 8; i++)
        walker_iterate(&walker);
    assert_ok(spw_program_await_plan(walker.program, PATIENCE_NS));
    assert_int_equal(program_number(walker.program, "plan.replans"), 1);
    assert_int_equal(program_number(walker.program, "plan.frozen"), 1);
    walker_close(&walker);
}

static pthread_barrier_t pause_line;

/* After each pause the frames race to adopt the offer, or read their tensors back. */
static void *run_frame(void *argument)
{
    struct replay *replay = argument;
    intptr_t failures = 0;

    for (int round = 0; round < 8; round++) {
        failures += replay_iteration(replay) ||
                    spw_replanner_await(replay->program->replanner, false, SPW_FOREVER);
        pthread_barrier_wait(&pause_line);
        failures += round % 2 && replay_check_results(replay);
    }
    return (void *)failures;
}

static void frames_side_by_side_change_plan_together(void **state)
{
    enum { FRAMES = 3 };
    spw_program *program = plan_model(make_program(model), "device.size=3M program.max_frames=4");
    struct replay replays[FRAMES];
    pthread_t threads[FRAMES];
    void *status;

    pthread_barrier_init(&pause_line, NULL, FRAMES);
    for (int i = 0; i < FRAMES; i++) {
        replays[i] = (struct replay){.program = program, .compute = compute_on_cpu()};
        assert_ok(replay_open(&replays[i]));
    }
    for (int i = 0; i < FRAMES; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_frame, &replays[i]), 0);
    for (int i = 0; i < FRAMES; i++) {
        pthread_join(threads[i], &status);
        assert_null(status);
        replay_cleanly(&replays[i], 1);
        replay_close(&replays[i]);
    }
    assert_true(program_number(program, "plan.replans") >= 4);
    spw_program_destroy(program);
}

static void destroying_cancels_planning(void **state)
{
    struct walker walker = walker_open(plan_model(make_program(model), ""), false);

    fickleness.stalls = true;
    walker_iterate(&walker);
    assert_fails(spw_program_await_plan(walker.program, 0), -ETIMEDOUT, "waiting for the plan");
    walker_iterate(&walker);
    walker_close(&walker);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate_setup_teardown(random_programs_keep_their_bytes, be_fickle, NULL,
                                                 "emulated"),
        cmocka_unit_test_prestate_setup_teardown(random_programs_keep_their_bytes, be_fickle, NULL,
                                                 "none"),
        cmocka_unit_test_prestate_setup_teardown(random_programs_keep_their_bytes, be_fickle, NULL,
                                                 "cuda"),
        cmocka_unit_test_setup(faults_during_adoption_lose_nothing, be_fickle),
        cmocka_unit_test_setup(a_frame_can_close_in_the_middle_of_it, be_fickle),
        cmocka_unit_test_setup(weights_on_disk_are_not_written_again, be_fickle),
        cmocka_unit_test_setup(a_full_disk_is_enough, be_fickle),
        cmocka_unit_test_setup(what_always_resides_keeps_its_address, be_fickle),
        cmocka_unit_test_setup(a_frame_in_an_iteration_holds_a_new_plan_back, be_fickle),
        cmocka_unit_test_setup(frames_side_by_side_change_plan_together, be_fickle),
        cmocka_unit_test_setup(destroying_cancels_planning, be_fickle),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
