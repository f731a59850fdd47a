/* Tests that pass on the fake mean something only if it is as strict as the real runtime. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device/device_rig.h"
#include "fake_cuda/fake_cuda.h"

enum { PAGE = 4096 };

static _Alignas(PAGE) char host[4 * PAGE];
static char *device, *pinned;
static cudaStream_t stream;
static sem_t release;

static int set_up(void **state)
{
    fake_cuda_reset(NULL);
    sem_init(&release, 0, 0);
    assert_ok(cudaMalloc((void **)&device, sizeof host));
    assert_ok(cudaMallocHost((void **)&pinned, sizeof host));
    assert_ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return 0;
}

static int tear_down(void **state)
{
    fake_cuda_reset(NULL);
    assert_int_equal(fake_cuda_leaks(), 3);
    assert_ok(cudaStreamDestroy(stream));
    assert_ok(cudaFreeHost(pinned));
    assert_ok(cudaFree(device));
    assert_int_equal(fake_cuda_leaks(), 0);
    return 0;
}

static cudaError_t upload(void *to, const void *from, size_t size_bytes)
{
    return cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyHostToDevice, stream);
}

static void the_cpu_cannot_touch_device_memory(void **state)
{
    int child_status;
    pid_t child = fork();

    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        _exit(*(volatile char *)device);
    }
    assert_int_equal(waitpid(child, &child_status, 0), child);
    assert_true(WIFSIGNALED(child_status));
    assert_int_equal(WTERMSIG(child_status), SIGSEGV);
    assert_null(fake_cuda_view(pinned));
}

static void a_copy_reads_its_source_only_when_its_turn_comes(void **state)
{
    assert_ok(fake_cuda_launch(stream, hold_stream, &release));
    assert_ok(upload(device, pinned, 1));
    assert_int_equal(cudaStreamQuery(stream), cudaErrorNotReady);
    pinned[0] = 'x';
    sem_post(&release);
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(*(char *)fake_cuda_view(device), 'x');
}

static void a_pitched_copy_moves_only_its_rows(void **state)
{
    assert_ok(cudaMemcpy(device, "ab..cd..", 8, cudaMemcpyHostToDevice));
    assert_ok(cudaMemcpy2DAsync(pinned, 2, device, 4, 2, 2, cudaMemcpyDeviceToHost, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_string_equal(pinned, "abcd");
    assert_int_equal(cudaMemcpy2DAsync(pinned, 1, device, 4, 2, 2, cudaMemcpyDefault, stream),
                     cudaErrorInvalidPitchValue);
}

static void bad_copies_are_rejected(void **state)
{
    assert_int_equal(upload(pinned, device, 1), cudaErrorInvalidValue);
    assert_int_equal(upload(device + 1, pinned, sizeof host), cudaErrorInvalidValue);
    assert_int_equal(cudaMemcpy(device, device + 1, 2, cudaMemcpyDefault), cudaErrorInvalidValue);
    assert_int_equal(cudaGetLastError(), cudaErrorInvalidValue);
    assert_ok(cudaGetLastError());
}

static void registrations_have_hard_edges(void **state)
{
    assert_ok(cudaHostRegister(host, PAGE, 0));
    assert_ok(cudaHostRegister(host + PAGE, PAGE, 0));
    assert_int_equal(cudaHostRegister(host, PAGE, 0), cudaErrorHostMemoryAlreadyRegistered);
    assert_int_equal(upload(device, host + PAGE - 1, 2), cudaErrorInvalidValue);
    assert_int_equal(upload(device, host + 2 * PAGE - 1, 2), cudaErrorInvalidValue);
    assert_int_equal(cudaHostUnregister(host + 1), cudaErrorHostMemoryNotRegistered);
    assert_ok(cudaHostUnregister(host));
    assert_ok(cudaHostUnregister(host + PAGE));
}

static void a_wait_takes_the_event_as_it_is_then(void **state)
{
    cudaEvent_t event;

    assert_ok(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    assert_ok(cudaStreamWaitEvent(stream, event, 0));
    assert_ok(fake_cuda_launch(NULL, hold_stream, &release));
    assert_ok(cudaEventRecord(event, NULL));
    assert_ok(cudaStreamSynchronize(stream));
    assert_int_equal(fake_cuda_counts().unrecorded_waits, 1);

    assert_ok(cudaStreamWaitEvent(stream, event, 0));
    assert_ok(cudaEventDestroy(event));
    usleep(2000);
    assert_int_equal(cudaStreamQuery(stream), cudaErrorNotReady);
    sem_post(&release);
    assert_int_equal(cudaEventSynchronize(event), cudaErrorInvalidResourceHandle);
}

static void the_default_stream_holds_up_blocking_streams(void **state)
{
    cudaStream_t blocking;

    assert_ok(cudaStreamCreateWithFlags(&blocking, cudaStreamDefault));
    assert_ok(fake_cuda_launch(NULL, hold_stream, &release));
    assert_ok(cudaMemcpyAsync(device, pinned, 1, cudaMemcpyDefault, blocking));
    usleep(2000);
    assert_int_equal(cudaStreamQuery(blocking), cudaErrorNotReady);
    sem_post(&release);
    assert_ok(cudaStreamSynchronize(blocking));
    assert_ok(cudaStreamDestroy(blocking));
}

static void *query_own_stream(void *error)
{
    *(cudaError_t *)error = cudaStreamQuery(cudaStreamPerThread);
    return NULL;
}

static void each_thread_has_a_default_stream_of_its_own(void **state)
{
    assert_ok(fake_cuda_launch(cudaStreamPerThread, hold_stream, &release));
    /* More threads than there is room for streams. */
    for (int i = 0; i < 300; i++) {
        pthread_t other;
        cudaError_t error;

        assert_ok(pthread_create(&other, NULL, query_own_stream, &error));
        pthread_join(other, NULL);
        assert_ok(error);
    }
    assert_int_equal(cudaStreamQuery(cudaStreamPerThread), cudaErrorNotReady);
    assert_int_equal(cudaStreamQuery(cudaStreamLegacy), cudaErrorNotReady);
    sem_post(&release);
    assert_ok(cudaStreamSynchronize(cudaStreamLegacy));
}

static void linger(void *unused)
{
    usleep(1000);
}

static void a_pageable_copy_may_return_before_it_has_run(void **state)
{
    int tries = 0;

    do {
        assert_true(++tries < 1000);
        assert_ok(fake_cuda_launch(stream, linger, NULL));
        assert_ok(upload(device, host, 1));
    } while (cudaStreamQuery(stream) == cudaSuccess);
    assert_ok(cudaStreamSynchronize(stream));
}

static void an_unsafe_call_spoils_a_capture(void **state)
{
    cudaGraph_t graph;
    void *memory;

    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_int_equal(cudaMalloc(&memory, 1), cudaErrorStreamCaptureUnsupported);
    assert_int_equal(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
}

static void a_query_is_unsafe_and_a_spoilt_capture_takes_no_work(void **state)
{
    cudaGraph_t graph;
    cudaEvent_t event;

    assert_ok(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    assert_ok(fake_cuda_launch(stream, hold_stream, &release));
    assert_ok(cudaEventRecord(event, stream));
    assert_int_equal(cudaEventQuery(event), cudaErrorNotReady);
    assert_int_equal(cudaGetLastError(), cudaErrorNotReady);
    sem_post(&release);

    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_int_equal(cudaEventQuery(event), cudaErrorStreamCaptureUnsupported);
    assert_int_equal(cudaMemsetAsync(device, 0, 1, stream), cudaErrorStreamCaptureInvalidated);
    assert_int_equal(cudaStreamEndCapture(stream, &graph), cudaErrorStreamCaptureInvalidated);
    assert_ok(cudaEventDestroy(event));
}

static void a_fill_must_lie_within_one_allocation(void **state)
{
    assert_int_equal(cudaMemsetAsync(host, 0, 1, stream), cudaErrorInvalidValue);
    assert_int_equal(cudaMemsetAsync(device + 1, 0, sizeof host, stream), cudaErrorInvalidValue);
    assert_ok(cudaMemsetAsync(device + 1, 'x' + 256, 2, stream));
    assert_ok(cudaStreamSynchronize(stream));
    assert_memory_equal(fake_cuda_view(device), "\0xx", 4);
}

static void a_sticky_failure_stays_and_drops_queued_work(void **state)
{
    pinned[0] = 'x';
    assert_ok(fake_cuda_launch(stream, hold_stream, &release));
    fake_cuda_fail("cudaMemcpyAsync", 2, cudaErrorIllegalAddress, true);
    assert_ok(upload(device, pinned, 1));
    assert_int_equal(upload(device, pinned, 1), cudaErrorIllegalAddress);
    sem_post(&release);
    assert_int_equal(cudaGetLastError(), cudaErrorIllegalAddress);
    assert_int_equal(cudaStreamSynchronize(stream), cudaErrorIllegalAddress);
    assert_int_equal(*(char *)fake_cuda_view(device), 0);
}

static void without_a_driver_the_count_is_not_written(void **state)
{
    int count = 77;

    fake_cuda_reset(&(struct fake_cuda_machine){.no_driver = true});
    assert_int_equal(cudaGetDeviceCount(&count), cudaErrorInsufficientDriver);
    assert_int_equal(count, 77);
    assert_int_equal(cudaGetLastError(), cudaErrorInsufficientDriver);
    assert_int_equal(cudaGetLastError(), cudaErrorInsufficientDriver);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_cpu_cannot_touch_device_memory),
        TEST(a_copy_reads_its_source_only_when_its_turn_comes),
        TEST(a_pitched_copy_moves_only_its_rows),
        TEST(bad_copies_are_rejected),
        TEST(registrations_have_hard_edges),
        TEST(a_wait_takes_the_event_as_it_is_then),
        TEST(the_default_stream_holds_up_blocking_streams),
        TEST(each_thread_has_a_default_stream_of_its_own),
        TEST(a_pageable_copy_may_return_before_it_has_run),
        TEST(an_unsafe_call_spoils_a_capture),
        TEST(a_query_is_unsafe_and_a_spoilt_capture_takes_no_work),
        TEST(a_fill_must_lie_within_one_allocation),
        TEST(a_sticky_failure_stays_and_drops_queued_work),
        TEST(without_a_driver_the_count_is_not_written),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
