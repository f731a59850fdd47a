/* A replayed iteration allocates nothing and takes no lock. */
#include <pthread.h>

#include "learn/stage.h"
#include "support/counted_heap.h"

static _Thread_local unsigned long locks;

__typeof__(pthread_mutex_lock) __real_pthread_mutex_lock;

int __wrap_pthread_mutex_lock(pthread_mutex_t *mutex)
{
    locks++;
    return __real_pthread_mutex_lock(mutex);
}

static void iterate(spw_frame *frame, uint64_t size_bytes)
{
    static const char contents[4096];
    const size_t size = sizeof(struct spw_operand);
    struct spw_operand steps[][3] = {
        {{size, "in", size_bytes, SPW_TENSOR_INPUT, SPW_ACCESS_READ | SPW_ACCESS_RELEASE,
          .contents = contents},
         {size, "weight", 4096, SPW_TENSOR_CONST, SPW_ACCESS_READ, .contents = contents},
         {size, "hidden", size_bytes, .access = SPW_ACCESS_WRITE}},
        {{size, "part", 16, .access = SPW_ACCESS_READ | SPW_ACCESS_WRITE, .view_of = "hidden"},
         {size, "hidden", size_bytes, .access = SPW_ACCESS_READ | SPW_ACCESS_RELEASE},
         {size, "cache", 4096, SPW_TENSOR_STATE, .access = SPW_ACCESS_READ | SPW_ACCESS_WRITE}},
        {{size, "part", 16, .access = SPW_ACCESS_READ | SPW_ACCESS_RELEASE},
         {size, "hidden", size_bytes, .access = SPW_ACCESS_WRITE},
         {size, "out", size_bytes, SPW_TENSOR_OUTPUT, .access = SPW_ACCESS_WRITE}},
    };

    assert_ok(spw_frame_begin(frame));
    for (size_t i = 0; i < SPW_COUNT(steps); i++) {
        assert_ok(spw_step_use(frame, steps[i], 3, 0));
        assert_ok(spw_step_end(frame));
    }
    assert_ok(spw_frame_end(frame, 0));
}

static void assert_steady(const char *settings, bool freezes, uint64_t size_bytes, bool may_lock)
{
    struct stage stage = stage_open(ON_HOST, "program.shrink_after=1000 %s", settings);
    spw_frame *frame;

    assert_ok(spw_frame_open(stage.program, NULL, &frame));
    iterate(frame, 4096);
    assert_ok((freezes ? spw_program_freeze : spw_program_await_plan)(stage.program, PATIENCE_NS));
    iterate(frame, 4096);
    assert_true(locks > 0 && this_threads_allocations > 0);

    /* The pool's own lock is no mutex, but only serving and freeing blocks takes it. */
    uint64_t blocks_served = pool_statistic(&stage, "pool.allocations");
    unsigned long locks_before = locks, allocations_before = this_threads_allocations;
    for (int i = 0; i < 900; i++)
        iterate(frame, size_bytes);
    assert_int_equal(this_threads_allocations - allocations_before, 0);
    assert_in_range(locks - locks_before, 0, may_lock ? 900 : 0);
    assert_int_equal(pool_statistic(&stage, "pool.allocations"), blocks_served);
    assert_int_equal(settled_number(&stage, "plan.replans"), 0);
    spw_frame_close(frame);
    stage_close(&stage);
}

static void iterations_that_fill_the_plan(void **state)
{
    assert_steady("", false, 4096, false);
    assert_steady("program.zero=true", false, 4000, false);
}

static void smaller_ones_where_the_plan_cannot_shrink(void **state)
{
    assert_steady("", true, 100, false);
    assert_steady("program.shrink_after=0", false, 100, false);
}

static void other_smaller_ones_take_one_lock_to_be_counted(void **state)
{
    assert_steady("", false, 100, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iterations_that_fill_the_plan),
        cmocka_unit_test(smaller_ones_where_the_plan_cannot_shrink),
        cmocka_unit_test(other_smaller_ones_take_one_lock_to_be_counted),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
