/* doubles: runtime/fickle_planner support/faulty_disk support/slow_mover */
/* Seeded programs with random placements, on every shape of machine, run for real. */
#include "runtime/fickle_planner.h"
#include "runtime/lender.h"
#include "runtime/program.h"
#include "runtime/replaying.h"
#include "support/faulty_disk.h"
#include "support/random_program.h"
#include "support/slow_mover.h"

static struct walker open_random(struct lender *lender, const char *kind, uint64_t *seed)
{
    static const char *const below_a_device[] = {
        "host.size=128K disk.path=.", "host.size=512K disk.path=.", "host.size=8M", "host.size=0"};
    static const char *const alone[] = {"host.size=8M disk.path=.", "host.size=8M"};
    bool has_device = strcmp(kind, "none") != 0;
    spw_program *program = random_program(random_next(seed), 200000);
    spw_manager *manager = open_manager(
        "device.kind=%s disk.engine=%s disk.chunk_size=64K disk.queue_depth=2 %s", kind,
        random_below(seed, 2) ? "auto" : "threads",
        has_device ? below_a_device[random_below(seed, 4)] : alone[random_below(seed, 2)]);

    lender_place_at_random(lender, program, seed);
    plan_tightly(program, manager,
                 fickleness.is_on ? "program.plan_time=0 program.drift=25" : "program.plan_time=0",
                 has_device ? "program.device_size" : "program.host_size",
                 random_below(seed, 2) * random_below(seed, 600000));
    spw_manager_close(manager);
    return walker_open(program, !strcmp(kind, "cuda"));
}

/* The caller changes its state while no frame is open, and the next starts from that. */
static void reopen(struct lender *lender, struct walker *walker)
{
    spw_frame_close(walker->frame);
    lender_assert_returned(lender, walker);
    for (size_t i = 0; i < lender->range_count; i++) {
        struct walked_tensor *tensor = &walker->tensors[lender->ranges[i].tensor];

        if (tensor->info.kind == SPW_TENSOR_STATE && tensor->info.size_bytes) {
            lender_flip(lender, lender->ranges[i].store, lender->ranges[i].offset);
            tensor->bytes[0] ^= 0x10;
        }
    }
    assert_ok(spw_frame_open(walker->program, walker->worker.stream, &walker->frame));
    lender_assert_taken(lender, walker);
}

static void write_all_state(struct walker *walker)
{
    for (size_t i = 0; i < walker->tensor_count; i++)
        if (walker->tensors[i].info.kind == SPW_TENSOR_STATE)
            walker_write_state(walker, &walker->tensors[i]);
}

static void interrupt(struct lender *lender, struct walker *walker, uint64_t *seed)
{
    switch (random_below(seed, 5)) {
    case 0:
        walker_begin(walker);
        walker_run_steps(walker, random_below(seed, walker->step_count));
        __attribute__((fallthrough));
    case 1:
        reopen(lender, walker);
        write_all_state(walker);
        break;
    case 2: /* the next iteration follows on */
        break;
    default:
        assert_ok(spw_frame_flush(walker->frame, PATIENCE_NS));
        lender_assert_returned(lender, walker);
        lender_assert_taken(lender, walker);
    }
}

/* A timeout of 0 leaves the change half done. */
static void change_plan(spw_program *program, uint64_t timeout_ns)
{
    assert_ok(spw_replanner_await(program->replanner, false, SPW_FOREVER));

    int status = spw_program_await_plan(program, timeout_ns);
    assert_true(!status || (status == -ETIMEDOUT && !timeout_ns));
}

/* Gives how often the plan changed. */
static uint64_t run_one(const char *kind, uint64_t seed)
{
    struct lender lender = lender_open();
    struct walker walker = open_random(&lender, kind, &seed);

    lender_assert_taken(&lender, &walker);
    for (int round = 0; round < 4; round++) {
        walker_iterate(&walker);
        if (fickleness.is_on && walker.program->replanner)
            change_plan(walker.program, random_below(&seed, 3) ? PATIENCE_NS : 0);
        interrupt(&lender, &walker, &seed);
    }
    walker_iterate(&walker);
    reopen(&lender, &walker);

    uint64_t replans = program_number(walker.program, "plan.replans");
    walker_close(&walker);
    lender_close(&lender);
    return replans;
}

static uint64_t run_many(const char *kind, uint64_t count)
{
    uint64_t replans = 0;

    if (!SPW_WITH_CUDA && !strcmp(kind, "cuda"))
        skip();
    for (uint64_t i = 0; i < count / (SANITIZED ? 3 : 1); i++) {
        uint64_t seed = fickleness.seed =
            i + 1000 * strlen(kind) + kind[0] + 500 * fickleness.is_on;

        disk_faults = (struct disk_faults){seed, .max_delay_us = 50, .stutters = i % 4 == 0};
        slow_mover_start(seed, 100);
        replans += run_one(kind, seed);
        slow_mover_stop();
    }
    return replans;
}

static void lent_tensors_keep_their_bytes(void **state)
{
    fickleness.is_on = false;
    run_many(*state, 24);
}

static void lent_tensors_survive_changes_of_plan(void **state)
{
    fickleness.is_on = true;
    assert_true(run_many(*state, 18) > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(lent_tensors_keep_their_bytes, "emulated"),
        cmocka_unit_test_prestate(lent_tensors_keep_their_bytes, "none"),
        cmocka_unit_test_prestate(lent_tensors_keep_their_bytes, "cuda"),
        cmocka_unit_test_prestate(lent_tensors_survive_changes_of_plan, "emulated"),
        cmocka_unit_test_prestate(lent_tensors_survive_changes_of_plan, "none"),
        cmocka_unit_test_prestate(lent_tensors_survive_changes_of_plan, "cuda"),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
