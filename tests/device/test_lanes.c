/* What lanes and fences must do, on a thread and on a stream. */
#include "base/thread.h"
#include "device/each_kind.h"
#include "device/lane.h"

static struct spw_lane lane(void)
{
    return spw_lane_of(rig.device, stream);
}

static bool is_passed(const struct spw_fence *fence)
{
    bool passed;

    assert_ok(spw_fence_poll(fence, &passed));
    return passed;
}

/* The start of the device's memory, once the work in a lane is done. */
static const char *memory_after(struct spw_lane working, uint64_t size_bytes)
{
    char *seen = rig.arena + DEVICE_RIG_BYTES / 2;
    struct spw_fence fence = {0};

    assert_ok(spw_fence_set(&fence, working));
    assert_ok(spw_fence_wait(&fence, SPW_FOREVER));
    assert_true(is_passed(&fence));
    spw_fence_free(&fence);
    assert_ok(device_rig_download(&rig, seen, 0, size_bytes));
    return seen;
}

static void only_a_device_with_streams_has_lanes(void **state)
{
    assert_ptr_equal(lane().device, kind == SPW_DEVICE_CUDA ? rig.device : NULL);
    assert_null(spw_lane_of(NULL, stream).device);
    assert_ok(spw_lane_check(lane()));
    assert_ok(spw_lane_check(spw_lane_of(rig.device, NULL)));
    assert_ok(spw_lane_refuse_capture(lane()));
}

static void work_is_exact_and_in_order_at_any_size_and_alignment(void **state)
{
    enum { HALF = 1 << 16 };
    static char model[2 * HALF], pageable[HALF];
    uint64_t seed = 1;

    device_pattern_fill(rig.arena, HALF, 1);
    device_pattern_fill(pageable, HALF, 2);
    memset(model, 0, sizeof model);
    assert_ok(spw_lane_fill(lane(), rig.memory, 0, sizeof model));
    for (uint64_t round = 0; round < 400; round++) {
        uint64_t size_bytes = random_below(&seed, UINT64_C(1) << round % 17);
        uint64_t side = random_below(&seed, 2), shift = random_below(&seed, HALF - size_bytes);
        uint64_t to = side * HALF + random_below(&seed, HALF - size_bytes);
        uint64_t from = !side * HALF + shift;
        const char *host = (round % 2 ? rig.arena : pageable) + shift;

        if (round % 3 == 0) {
            assert_ok(spw_lane_fill(lane(), rig.memory + to, round, size_bytes));
            memset(model + to, (int)round, size_bytes);
        } else if (round % 3 == 1) {
            assert_ok(spw_lane_copy(lane(), rig.memory + to, rig.memory + from, size_bytes));
            memcpy(model + to, model + from, size_bytes);
        } else {
            assert_ok(spw_lane_upload(lane(), rig.memory + to, host, size_bytes));
            memcpy(model + to, host, size_bytes);
        }
        if (round % 10 == 9)
            assert_memory_equal(memory_after(lane(), sizeof model), model, sizeof model);
    }
}

static void empty_work_needs_no_addresses(void **state)
{
    assert_ok(spw_lane_fill(lane(), NULL, 1, 0));
    assert_ok(spw_lane_copy(lane(), NULL, NULL, 0));
    assert_ok(spw_lane_upload(lane(), NULL, NULL, 0));
}

static void work_follows_the_callers_own(void **state)
{
    memcpy(rig.arena, "abcdef", 7);
    launch_copy(rig.memory, rig.arena, 7, 5000);
    assert_ok(spw_lane_fill(lane(), rig.memory + 1, '-', 1));
    assert_ok(spw_lane_copy(lane(), rig.memory + 3, rig.memory, 2));
    assert_string_equal(memory_after(lane(), 7), "a-ca-f");
}

static void quiescing_sees_work_out(void **state)
{
    assert_ok(spw_lane_fill(lane(), rig.memory, 'x', 3));
    launch_copy(rig.arena, rig.memory, 3, 5000);
    spw_lane_quiesce(lane());
    assert_string_equal(rig.arena, "xxx");
}

static void a_fence_that_is_all_zero_is_passed(void **state)
{
    struct spw_fence fence = {0};

    assert_ok(spw_fence_set(&fence, lane()));
    spw_fence_free(&fence);
    assert_null(fence.event);
    assert_true(is_passed(&fence));
    assert_ok(spw_fence_wait(&fence, 0));
    assert_ok(spw_fence_precede(&fence, lane()));
    spw_fence_free(&fence);
}

static const struct CMUnitTest every_kind[] = {
    TEST(only_a_device_with_streams_has_lanes),
    TEST(work_is_exact_and_in_order_at_any_size_and_alignment),
    TEST(empty_work_needs_no_addresses),
    TEST(work_follows_the_callers_own),
    TEST(quiescing_sees_work_out),
    TEST(a_fence_that_is_all_zero_is_passed),
};

#if SPW_WITH_CUDA
static sem_t release;

static void hold(void)
{
    sem_init(&release, 0, 0);
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &release));
}

static void a_fence_marks_only_the_work_before_it(void **state)
{
    struct spw_fence before = {0}, behind = {0};

    assert_ok(spw_fence_set(&before, lane()));
    hold();
    assert_ok(spw_fence_set(&behind, lane()));
    assert_ok(spw_fence_wait(&before, device_rig_patience()));
    assert_false(is_passed(&behind));
    assert_fails(spw_fence_wait(&behind, 0), -ETIMEDOUT, "stream");
    assert_int_equal(spw_fence_wait(&behind, spw_deadline(SPW_NS_PER_MS)), -ETIMEDOUT);
    assert_cuda(cudaGetLastError());

    void *event = before.event;
    assert_ok(spw_fence_set(&before, lane()));
    assert_false(is_passed(&before));
    assert_ok(spw_fence_set(&before, spw_lane_of(NULL, NULL)));
    assert_true(is_passed(&before));
    assert_ptr_equal(before.event, event);

    sem_post(&release);
    assert_ok(spw_fence_wait(&behind, device_rig_patience()));
    spw_fence_free(&before);
    spw_fence_free(&behind);
}

/* Gives its argument if the wait succeeds. */
static void *wait_for_fence(void *fence)
{
    return spw_fence_wait(fence, device_rig_patience()) ? NULL : fence;
}

static void threads_may_wait_for_one_fence(void **state)
{
    struct spw_fence fence = {0};
    pthread_t threads[4];
    void *result;

    hold();
    assert_ok(spw_fence_set(&fence, lane()));
    for (size_t i = 0; i < SPW_COUNT(threads); i++)
        assert_ok(pthread_create(&threads[i], NULL, wait_for_fence, &fence));
    sem_post(&release);
    for (size_t i = 0; i < SPW_COUNT(threads); i++) {
        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    spw_fence_free(&fence);
}

static void a_fence_holds_back_another_lane_even_once_it_is_freed(void **state)
{
    struct spw_lane other = spw_lane_of(rig.device, cudaStreamLegacy);
    struct spw_fence fence = {0};

    memcpy(rig.arena, "late", 5);
    launch_copy(rig.memory + SPW_KIB, rig.arena, 5, 10000);
    assert_ok(spw_fence_set(&fence, lane()));
    assert_ok(spw_fence_precede(&fence, other));
    spw_fence_free(&fence);
    assert_ok(spw_lane_copy(other, rig.memory, rig.memory + SPW_KIB, 5));
    assert_string_equal(memory_after(other, 5), "late");

    launch_copy(rig.arena + SPW_KIB, rig.memory, 5, 10000);
    assert_ok(spw_fence_set(&fence, lane()));
    assert_ok(spw_fence_precede(&fence, spw_lane_of(NULL, NULL)));
    assert_string_equal(rig.arena + SPW_KIB, "late");
    spw_fence_free(&fence);
}

static void fills_and_copies_can_be_captured(void **state)
{
    cudaGraphExec_t executable;
    cudaGraph_t graph;

    assert_ok(spw_lane_upload(lane(), rig.memory, "abcd", 5));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(spw_lane_copy(lane(), rig.memory, rig.memory + 2, 2));
    assert_ok(spw_lane_fill(lane(), rig.memory + 2, '.', 2));
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiateWithFlags(&executable, graph, 0));
    assert_cuda(cudaGraphDestroy(graph));

    assert_string_equal(memory_after(lane(), 5), "abcd");
    assert_cuda(cudaGraphLaunch(executable, stream));
    assert_string_equal(memory_after(lane(), 5), "cd..");
    assert_cuda(cudaGraphLaunch(executable, stream));
    assert_string_equal(memory_after(lane(), 5), "....");
    assert_cuda(cudaGraphExecDestroy(executable));
}

static void nothing_else_spoils_a_capture(void **state)
{
    struct spw_fence earlier = {0}, refused = {0};
    cudaGraph_t graph;

    assert_ok(spw_fence_set(&earlier, lane()));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_fails(spw_lane_refuse_capture(lane()), -EINVAL, "captured");
    assert_fails(spw_lane_upload(lane(), rig.memory, rig.arena, 1), -EINVAL, "captured");
    assert_fails(spw_fence_precede(&earlier, lane()), -EINVAL, "captured");
    assert_fails(spw_fence_set(&earlier, lane()), -EINVAL, "captured");
    assert_fails(spw_fence_set(&refused, lane()), -EINVAL, "captured");
    assert_null(refused.event);

    assert_ok(spw_lane_check(lane()));
    assert_ok(spw_fence_precede(&refused, lane()));
    assert_ok(spw_fence_wait(&earlier, SPW_FOREVER));
    assert_true(is_passed(&earlier));
    spw_fence_free(&earlier);
    spw_lane_quiesce(lane());
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphDestroy(graph));
}

static void a_capture_that_the_caller_spoilt_does_not_fail_the_device(void **state)
{
    cudaGraph_t graph;

    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_int_equal(cudaStreamQuery(stream), cudaErrorStreamCaptureUnsupported);
    assert_fails(spw_lane_fill(lane(), rig.memory, 0, 1), -EINVAL, "cudaMemsetAsync");
    assert_int_equal(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    cudaGetLastError();
    assert_ok(spw_lane_fill(lane(), rig.memory, 'x', 1));
    assert_int_equal(*memory_after(lane(), 1), 'x');
}

static const struct CMUnitTest with_streams[] = {
    TEST(a_fence_marks_only_the_work_before_it),
    TEST(threads_may_wait_for_one_fence),
    TEST(a_fence_holds_back_another_lane_even_once_it_is_freed),
    TEST(fills_and_copies_can_be_captured),
    TEST(nothing_else_spoils_a_capture),
    TEST(a_capture_that_the_caller_spoilt_does_not_fail_the_device),
};
#endif

int main(void)
{
    return RUN_ON_EACH_KIND(every_kind, with_streams);
}
