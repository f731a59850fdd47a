/* Lanes on machines that only the fake runtime can be, and with every call failing. */
#include <time.h>
#include <unistd.h>

#include "base/thread.h"
#include "device/device_rig.h"
#include "device/lane.h"
#include "fake_cuda/fake_cuda.h"

#define PIECE_BYTES (4 * SPW_MIB)

static struct device_rig rig;
static struct spw_lane lane;
static struct spw_fence fence;
static sem_t release;

/* Time passes only in naps, so a wait is the same on any machine. */
static struct {
    uint64_t now_ns, nap_count, longest_nap_ns;
} fake_clock;

uint64_t __wrap_spw_now_ns(void)
{
    return fake_clock.now_ns;
}

int __wrap_nanosleep(const struct timespec *duration, struct timespec *rest)
{
    uint64_t nap_ns = duration->tv_sec * SPW_NS_PER_S + duration->tv_nsec;

    fake_clock.now_ns += nap_ns;
    fake_clock.nap_count++;
    fake_clock.longest_nap_ns = spw_max(fake_clock.longest_nap_ns, nap_ns);
    return 0;
}

/* The lane is the default stream of the second GPU, while the thread stays on the first. */
static int set_up(void **state)
{
    fake_cuda_reset(&(struct fake_cuda_machine){
        .device_count = 2, .max_registration_bytes = PIECE_BYTES, .max_delay_us = 100});
    rig = (struct device_rig){0};
    assert_ok(device_rig_open(&rig, SPW_DEVICE_CUDA, 1));
    assert_ok(device_rig_upload(&rig, 0, rig.arena, 1)); /* so that both threads have started */
    assert_ok(device_rig_download(&rig, rig.arena, 0, 1));
    lane = spw_lane_of(rig.device, NULL);
    sem_init(&release, 0, 0);
    return 0;
}

static int tear_down(void **state)
{
    spw_fence_free(&fence);
    device_rig_close(&rig);
    assert_int_equal(fake_cuda_leaks(), 0);
    assert_int_equal(fake_cuda_counts().unrecorded_waits, 0);
    return 0;
}

static void launch(void (*kernel)(void *), void *argument)
{
    assert_ok(cudaSetDevice(1));
    assert_ok(fake_cuda_launch(NULL, kernel, argument));
    assert_ok(cudaSetDevice(0));
}

static void the_edges_of_pieces_can_be_found(void **state)
{
    assert_int_equal(spw_device_bytes_to_edge(rig.device, (void *)((uintptr_t)rig.arena - 5)), 5);
    assert_int_equal(spw_device_bytes_to_edge(rig.device, rig.arena), PIECE_BYTES);
    assert_int_equal(spw_device_bytes_to_edge(rig.device, rig.arena + 2 * PIECE_BYTES - 1), 1);
    assert_int_equal(spw_device_bytes_to_edge(rig.device, rig.arena + DEVICE_RIG_BYTES),
                     UINT64_MAX);
}

static void an_upload_is_split_at_them_and_does_not_wait(void **state)
{
    const uint64_t size_bytes = PIECE_BYTES + 2, copy_count = fake_cuda_calls("cudaMemcpyAsync");
    char *host = rig.arena + PIECE_BYTES - 1;

    launch(hold_stream, &release);
    assert_ok(spw_lane_upload(lane, rig.memory, host, size_bytes));
    assert_int_equal(fake_cuda_calls("cudaMemcpyAsync"), copy_count + 3);
    assert_ok(spw_fence_set(&fence, lane));
    device_pattern_fill(host, size_bytes, 1);
    sem_post(&release);

    assert_ok(spw_fence_wait(&fence, SPW_FOREVER));
    assert_true(device_pattern_matches(fake_cuda_view(rig.memory), size_bytes, 1));
    assert_int_equal(fake_cuda_counts().pageable_copies + fake_cuda_counts().spinning_waits, 0);
    assert_int_equal(fake_cuda_calls("cudaEventQuery"), 0);
}

static void a_wait_naps_up_to_its_deadline_and_no_longer(void **state)
{
    const uint64_t deadline_ns = 100 * SPW_NS_PER_MS + 7;

    launch(hold_stream, &release);
    assert_ok(spw_fence_set(&fence, lane));
    assert_int_equal(spw_fence_wait(&fence, 0), -ETIMEDOUT);
    assert_int_equal(fake_clock.nap_count, 0);

    assert_int_equal(spw_fence_wait(&fence, deadline_ns), -ETIMEDOUT);
    assert_int_equal(fake_clock.now_ns, deadline_ns);
    assert_in_range(fake_clock.nap_count, 100, 150);
    assert_int_equal(fake_clock.longest_nap_ns, SPW_NS_PER_MS);
    assert_int_equal(fake_cuda_calls("cudaEventQuery"), fake_clock.nap_count + 2);
    sem_post(&release);
}

static void the_callers_mistakes_leave_the_device_and_the_fence_alone(void **state)
{
    struct spw_lane foreign = lane;
    struct spw_fence unused = {0};
    bool is_passed;

    assert_ok(cudaStreamCreateWithFlags((cudaStream_t *)&foreign.stream, cudaStreamNonBlocking));
    launch(hold_stream, &release);
    assert_ok(spw_fence_set(&fence, lane));
    assert_fails(spw_lane_check(foreign), -EINVAL, "does not belong to device 1");
    assert_int_equal(spw_fence_set(&fence, foreign), -EINVAL);
    assert_int_equal(spw_fence_set(&unused, foreign), -EINVAL);
    assert_ok(cudaStreamDestroy(foreign.stream));
    assert_fails(spw_lane_fill(foreign, rig.memory, 0, 1), -EINVAL, "invalid handle");
    assert_fails(spw_lane_upload(lane, rig.memory, rig.memory + 1, 1), -EINVAL, "invalid argument");

    assert_false(unused.event || unused.is_set);
    assert_ok(spw_fence_poll(&fence, &is_passed));
    assert_false(is_passed);
    sem_post(&release);
}

static void a_lack_of_events_does_not_fail_the_device(void **state)
{
    fake_cuda_fail("cudaEventCreateWithFlags", 1, cudaErrorMemoryAllocation, false);
    assert_fails(spw_fence_set(&fence, lane), -ENOMEM, "out of memory");
    assert_false(fence.is_set);
    assert_ok(spw_fence_set(&fence, lane));
}

static void a_fence_can_move_to_another_device(void **state)
{
    struct spw_device *other;

    assert_ok(spw_device_open(SPW_DEVICE_CUDA, 0, &other));
    assert_ok(spw_fence_set(&fence, spw_lane_of(other, NULL)));
    assert_ok(spw_fence_precede(&fence, lane));
    assert_ok(spw_fence_set(&fence, lane));
    spw_device_close(other);
    assert_ok(spw_fence_wait(&fence, SPW_FOREVER));
}

static void a_fence_can_move_between_the_contexts_of_a_gpu(void **state)
{
    struct spw_lane second = lane;
    bool is_passed;

    assert_ok(spw_fence_set(&fence, lane));
    fake_cuda_enter_second_context(1);
    assert_ok(cudaStreamCreateWithFlags((cudaStream_t *)&second.stream, cudaStreamNonBlocking));
    assert_ok(fake_cuda_launch(second.stream, hold_stream, &release));
    assert_ok(spw_fence_set(&fence, second));
    assert_ok(spw_fence_poll(&fence, &is_passed));
    assert_false(is_passed);
    sem_post(&release);
    assert_ok(spw_fence_wait(&fence, SPW_FOREVER));
    assert_ok(cudaStreamDestroy(second.stream));

    assert_ok(cudaSetDevice(0));
    assert_ok(spw_fence_set(&fence, lane));
}

static void finish_late(void *is_finished)
{
    usleep(5000);
    *(atomic_bool *)is_finished = true;
}

static void an_endless_wait_outlasts_the_work_on_a_failed_device(void **state)
{
    atomic_bool is_finished = false;

    launch(finish_late, &is_finished);
    assert_ok(spw_fence_set(&fence, lane));
    fake_cuda_fail("cudaMemsetAsync", 1, cudaErrorUnknown, false);
    assert_int_equal(spw_lane_fill(lane, rig.memory, 0, 1), -ENODEV);
    assert_fails(spw_fence_wait(&fence, SPW_FOREVER), -ENODEV, "cudaMemsetAsync");
    assert_true(is_finished);
}

static int use_every_call(void)
{
    bool is_passed;
    int status = spw_lane_check(lane);

    status = status ? status : spw_lane_upload(lane, rig.memory, rig.arena + PIECE_BYTES - 1, 2);
    status = status ? status : spw_lane_fill(lane, rig.memory + 2, 1, 2);
    status = status ? status : spw_lane_copy(lane, rig.memory + 4, rig.memory, 4);
    status = status ? status : spw_fence_set(&fence, lane);
    status = status ? status : spw_fence_precede(&fence, lane);
    status = status ? status : spw_fence_poll(&fence, &is_passed);
    return status ? status : spw_fence_wait(&fence, SPW_FOREVER);
}

/* False if it ended before the call that was to fail. */
static bool live_through_failure(uint64_t nth, bool sticky)
{
    set_up(NULL);
    fake_cuda_fail(NULL, nth, cudaErrorLaunchFailure, sticky);

    int status = use_every_call();
    bool has_failed = fake_cuda_counts().injected_failures;
    if (status) {
        spw_lane_quiesce(lane);
        assert_fails(status, -ENODEV, "device 1 has failed");
        assert_fails(spw_lane_fill(lane, rig.memory, 0, 1), -ENODEV, "error 719");
        assert_true(has_failed);
    }
    rig.arena[PIECE_BYTES] = 0; /* under a sanitizer, an upload that still runs is a race */
    tear_down(NULL);
    assert_true(sticky || cudaGetLastError() == cudaSuccess);
    return has_failed;
}

static void any_call_may_fail_without_a_leak_or_a_hang(void **state)
{
    for (int sticky = 0; sticky <= 1; sticky++) {
        uint64_t nth = 1;

        while (live_through_failure(nth, sticky))
            nth++;
        assert_true(nth > 30);
    }
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_edges_of_pieces_can_be_found),
        TEST(an_upload_is_split_at_them_and_does_not_wait),
        TEST(a_wait_naps_up_to_its_deadline_and_no_longer),
        TEST(the_callers_mistakes_leave_the_device_and_the_fence_alone),
        TEST(a_lack_of_events_does_not_fail_the_device),
        TEST(a_fence_can_move_to_another_device),
        TEST(a_fence_can_move_between_the_contexts_of_a_gpu),
        TEST(an_endless_wait_outlasts_the_work_on_a_failed_device),
        cmocka_unit_test(any_call_may_fail_without_a_leak_or_a_hang),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
