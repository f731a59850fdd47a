/* doubles: support/scarce_heap */
/* Each allocation, and each CUDA call, fails in turn. ASan finds anything that leaks. */
#include <stdio.h>
#include <unistd.h>

#include "learn/keepsake.h"
#include "learn/script.h"
#include "support/scarce_heap.h"
#include "support/text_file.h"

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

static const char *const scripts[] = {
    "i=300 w=300 a=300; a- b=10<a s=100*; i- b- c=300? y=300",
    "i=300 w a=300; a- b=10<a s=900*; i- b- c=300? y=10<i",
    "i=300 w a=5000; a- d=300 s*; y=300",
    "i=300 w a=5000; a- d=300 s*; y=300",
};

struct trial {
    struct stage stage;
    const char *trace, *saved_path;
    struct actor *actor;
    struct keepsake kept[SPW_COUNT(scripts)];
};

static int start(struct trial *trial)
{
    struct stage *stage = &trial->stage;
    int status = trial->trace ? spw_program_read_trace(trial->trace, &stage->program)
                              : spw_program_create(&stage->program);

    if (!status)
        status = spw_program_learn(stage->program, stage->pool, NULL);
    if (!status)
        status = spw_frame_open(stage->program, trial->actor->worker.stream, &trial->actor->frame);
    return status;
}

static int run(struct trial *trial)
{
    spw_program *program = trial->stage.program;
    spw_stats *stats = NULL;
    int status = 0;

    for (size_t i = 0; !status && i < SPW_COUNT(scripts); i++) {
        status = i == SPW_COUNT(scripts) - 1 ? spw_program_freeze(program, PATIENCE_NS)
                                             : spw_program_await_plan(program, PATIENCE_NS);
        if (!status)
            status = script_run(trial->actor, scripts[i]);
        if (!status)
            status = keepsake_hold(trial->actor, 'y', &trial->kept[i]);
    }
    if (!status)
        status = spw_program_stats(program, &stats);
    spw_stats_destroy(stats);
    return status || !trial->saved_path ? status
                                        : spw_program_write_trace(program, trial->saved_path);
}

static void finish(struct trial *trial)
{
    for (size_t i = 0; i < SPW_COUNT(scripts); i++)
        keepsake_release(&trial->kept[i], &trial->actor->worker);
    actor_close(trial->actor);
    spw_program_destroy(trial->stage.program);
    trial->stage.program = NULL;
    assert_int_equal(wrong_reads, 0);
}

static int run_with_scarce_heap(void *context)
{
    struct trial *trial = context;

    trial->actor = actor_create(&trial->stage, 0);
    int status = spw_pool_open(trial->stage.manager, SPW_TIER_HOST, NULL, &trial->stage.pool);
    if (!status)
        status = start(trial);
    if (!status && (status = run(trial))) {
        /* Only one allocation fails, and all must be well again after it. */
        assert_ok(actor_abandon(trial->actor));
        assert_ok(script_run(trial->actor, scripts[0]));
        assert_ok(spw_program_await_plan(trial->stage.program, PATIENCE_NS));
    }
    finish(trial);
    assert_ok(spw_pool_close(trial->stage.pool));
    trial->stage.pool = NULL;
    return status;
}

static void fail_allocations(const char *settings, const char *trace)
{
    char path[PATH_MAX];
    struct trial trial = {.trace = trace, .saved_path = path};

    snprintf(path, sizeof path, "%s/spillway-scarce-%d.trace", test_directory(), getpid());
    trial.stage.manager = open_manager("device.kind=none host.size=4M %s", settings);
    assert_true(fail_each_allocation(run_with_scarce_heap, &trial) > 100);
    assert_int_equal(manager_number(trial.stage.manager, "host.reserved_bytes"), 0);
    unlink(path);
    spw_manager_close(trial.stage.manager);
}

static void any_allocation_can_fail(void **state)
{
    fail_allocations("", NULL);
}

static void also_from_a_trace_and_with_checks(void **state)
{
    struct text_file trace = text_file_from("spillway-trace 1\ntensor i 300 input\n"
                                            "tensor a 300 temp\nstep f 0 r=i w=a\n");

    fail_allocations("program.check=true program.keep_buffer=false", trace.path);
    text_file_close(&trace);
}

#if SPW_WITH_CUDA
/* False once the run has too few calls to reach that one. */
static bool fail_cuda_call(uint64_t nth, bool is_sticky)
{
    plug_in_gpu(0, 0);
    struct trial trial = {.stage.site = ON_GPU};
    trial.stage.manager = open_manager("device.kind=cuda device.size=2M host.size=0 %s",
                                       is_sticky ? "" : "program.zero=true program.check=true");
    assert_ok(spw_pool_open(trial.stage.manager, SPW_TIER_DEVICE, NULL, &trial.stage.pool));
    trial.actor = actor_create(&trial.stage, nth);

    fake_cuda_fail(NULL, nth, is_sticky ? cudaErrorIllegalAddress : cudaErrorMemoryAllocation,
                   is_sticky);
    int status = start(&trial);
    if (!status && (status = run(&trial)))
        spw_frame_abandon(trial.actor->frame, PATIENCE_NS);
    if (status && status != -ENODEV && status != -ENOMEM)
        fail_now("call %lu gave %d: %s", nth, status, spw_last_error());
    finish(&trial);
    assert_ok(spw_pool_close(trial.stage.pool));
    spw_manager_close(trial.stage.manager);
    assert_int_equal(fake_cuda_leaks(), 0);
    return fake_cuda_counts().injected_failures;
}
#endif

static void any_cuda_call_can_fail(void **state)
{
    plug_in_gpu(0, 0);
#if SPW_WITH_CUDA
    for (int is_sticky = 0; is_sticky < 2; is_sticky++) {
        uint64_t nth = 1;

        while (fail_cuda_call(nth, is_sticky))
            nth += SANITIZED && is_sticky ? 3 : 1;
        assert_true(nth > 100);
    }
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_allocation_can_fail),
        cmocka_unit_test(also_from_a_trace_and_with_checks),
        cmocka_unit_test(any_cuda_call_can_fail),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
