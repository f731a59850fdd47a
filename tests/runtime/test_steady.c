/* A steady iteration allocates nothing, on any thread, inside the C library or out. */
#include <sys/resource.h>

#include "runtime/replaying.h"
#include "support/counted_heap.h"

static const char model[] =
    "tensor x 500000 input\ntensor w1 2000000 const\ntensor w2 2000000 const\n"
    "tensor s 1000000 state\ntensor t 2000000 temp\ntensor u 900000 temp\ntensor y 500000 output\n"
    "step a 0 r=x w=t\nstep b 0 r=w1 w=u\nstep c 0 r=w2,s w=s\nstep d 0 r=t,u\nstep e 0 r=u w=y\n";

static long page_faults(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static void assert_steady(const char *tiers, const char *engine, struct compute *compute)
{
    unsigned long at_start = heap_allocations;

    require_engine(engine);
    spw_manager *manager = open_manager("%s disk.path=. disk.engine=%s", tiers, engine);
    struct replay replay = {.program = make_program(model), .compute = compute};
    assert_ok(spw_program_plan(replay.program, manager, NULL));
    assert_true(program_number(replay.program, "disk_write.iteration_bytes") > 0);
    assert_ok(replay_open(&replay));
    replay_cleanly(&replay, 3);
    assert_true(heap_allocations > at_start);

    unsigned long before = heap_allocations;
    long faults_before = page_faults();
    replay_cleanly(&replay, 20);
    assert_int_equal(heap_allocations - before, 0);
    /* Each iteration touches 2,000 pages. A thread that runs for the first time takes a few. */
    if (!SANITIZED && !compute->stream)
        assert_in_range(page_faults() - faults_before, 0, 100);
    end_replay(&replay);
    spw_manager_close(manager);
}

static void on_the_emulated_device(void **state)
{
    assert_steady("device.kind=emulated device.size=3M host.size=2M", *state, compute_on_cpu());
}

static void without_a_device(void **state)
{
    assert_steady("device.kind=none host.size=3M", *state, compute_on_cpu());
}

static void on_the_fake_gpu(void **state)
{
#if SPW_WITH_CUDA
    struct compute *compute;

    assert_ok(compute_open_cuda(0, &compute));
    assert_steady("device.kind=cuda device.size=3M host.size=2M", "auto", compute);
    compute->close(compute);
#else
    skip();
#endif
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(on_the_emulated_device, "io_uring"),
        cmocka_unit_test_prestate(on_the_emulated_device, "threads"),
        cmocka_unit_test_prestate(without_a_device, "io_uring"),
        cmocka_unit_test_prestate(without_a_device, "threads"),
        cmocka_unit_test(on_the_fake_gpu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
