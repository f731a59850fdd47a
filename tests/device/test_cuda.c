/* The cuda kind on machines that only the fake runtime can be, and with every call failing. */
#include <stdio.h>

#include "device/device_rig.h"
#include "fake_cuda/fake_cuda.h"

static struct device_rig rig;
static _Atomic uint64_t heap_call_count;
static char sysfs_path[128];

void *__real_malloc(size_t size_bytes);
void *__real_calloc(size_t count, size_t item_bytes);
void *__real_realloc(void *memory, size_t size_bytes);

void *__wrap_malloc(size_t size_bytes)
{
    heap_call_count++;
    return __real_malloc(size_bytes);
}

void *__wrap_calloc(size_t count, size_t item_bytes)
{
    heap_call_count++;
    return __real_calloc(count, item_bytes);
}

void *__wrap_realloc(void *memory, size_t size_bytes)
{
    heap_call_count++;
    return __real_realloc(memory, size_bytes);
}

/* Every PCI device is on node 3. The links' threads ask for that node's CPUs meanwhile. */
FILE *__wrap_fopen(const char *path, const char *mode)
{
    if (!strstr(path, "/pci/"))
        return NULL;
    snprintf(sysfs_path, sizeof sysfs_path, "%s", path);
    return fmemopen("3\n", 2, "r");
}

static int open_on(struct fake_cuda_machine machine, int index)
{
    fake_cuda_reset(&machine);
    return device_rig_open(&rig, SPW_DEVICE_CUDA, index);
}

static int close_without_leaks(void **state)
{
    device_rig_close(&rig);
    rig = (struct device_rig){0};
    assert_int_equal(fake_cuda_leaks(), 0);
    assert_int_equal(fake_cuda_counts().unrecorded_waits, 0);
    return 0;
}

static cudaStream_t create_stream(void)
{
    cudaStream_t stream;

    assert_ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return stream;
}

static void assert_round_trip(char *host, uint64_t size_bytes)
{
    device_pattern_fill(host, size_bytes, size_bytes);
    assert_ok(device_rig_upload(&rig, 0, host, size_bytes));
    assert_ok(device_rig_download(&rig, memset(host, 0, size_bytes), 0, size_bytes));
    assert_true(device_pattern_matches(host, size_bytes, size_bytes));
}

static void a_missing_driver_is_explained(void **state)
{
    assert_fails(open_on((struct fake_cuda_machine){.no_driver = true}, 0), -ENODEV, "error 35");
}

static void a_missing_gpu_is_explained(void **state)
{
    assert_fails(open_on((struct fake_cuda_machine){.device_count = 2}, 2), -ENODEV,
                 "no GPU 2: CUDA sees 2");
}

static void a_forked_process_is_told_what_to_do(void **state)
{
    fake_cuda_reset(NULL);
    fake_cuda_fail("cuDevicePrimaryCtxRetain", 1, cudaErrorInitializationError, false);
    assert_fails(spw_device_open(SPW_DEVICE_CUDA, 0, &rig.device), -ENODEV, "spawn it instead");
}

static void a_thread_without_a_context_starts_none_on_another_gpu(void **state)
{
    int current_device;

    assert_ok(open_on((struct fake_cuda_machine){.device_count = 2}, 1));
    assert_round_trip(rig.arena, SPW_KIB);
    close_without_leaks(state);
    assert_true(fake_cuda_has_context(1));
    assert_false(fake_cuda_has_context(0));
    assert_ok(cudaGetDevice(&current_device));
    assert_int_equal(current_device, 0);
}

static void the_node_comes_from_the_driver_or_else_from_sysfs(void **state)
{
#if CUDART_VERSION >= 12020
    assert_ok(open_on((struct fake_cuda_machine){.numa_node = 1}, 0));
    assert_int_equal(spw_device_info(rig.device)->numa_node, 1);
    close_without_leaks(state);
#endif
    assert_ok(
        open_on((struct fake_cuda_machine){.numa_node = -1, .pci_bus_id = "0000000A:3B:00.0"}, 0));
    assert_string_equal(sysfs_path, "/sys/bus/pci/devices/000a:3b:00.0/numa_node");
    assert_int_equal(spw_device_info(rig.device)->numa_node, 3);
}

static void a_full_gpu_gives_the_numbers_and_clears_the_error(void **state)
{
    void *memory;

    assert_ok(open_on((struct fake_cuda_machine){.memory_bytes = 3 * SPW_GIB}, 0));
    assert_int_equal(spw_device_info(rig.device)->free_bytes, 3 * SPW_GIB);
    assert_fails(spw_device_allocate(rig.device, 4 * SPW_GIB, &memory), -ENOMEM, "allocate 4");
    assert_contains(spw_last_error(), "2.98 GiB of 3 GiB free");
    assert_ok(cudaGetLastError());
    assert_ok(spw_device_allocate(rig.device, 2 * SPW_GIB, &memory)); /* closing frees it */
}

static void whole_granules_fill_the_gpu_exactly(void **state)
{
    void *memory;

    assert_ok(open_on((struct fake_cuda_machine){.memory_bytes = 2 * DEVICE_RIG_BYTES}, 0));
    for (uint64_t i = 0; i < DEVICE_RIG_BYTES / (2 * SPW_MIB); i++)
        assert_ok(spw_device_allocate(rig.device, 2 * SPW_MIB, &memory));
    assert_int_equal(fake_cuda_calls("cudaFree"), 0);
}

static void memory_is_aligned_even_if_the_driver_does_its_least(void **state)
{
    assert_ok(open_on((struct fake_cuda_machine){.aligns_least = true}, 0));
    assert_int_equal((uintptr_t)rig.memory % SPW_SECTOR_BYTES, 0);
    assert_non_null(fake_cuda_view(rig.memory + DEVICE_RIG_BYTES - 1));
    assert_int_equal(fake_cuda_counts().allocations, 1);
}

static void the_arena_is_one_piece_where_it_can_be(void **state)
{
    assert_ok(open_on((struct fake_cuda_machine){0}, 0));
    assert_int_equal(rig.piece_count, 1);
    assert_int_equal(fake_cuda_calls("cudaHostRegister"), 1);
}

static void a_capped_driver_gets_pieces_that_no_copy_crosses(void **state)
{
    assert_ok(open_on((struct fake_cuda_machine){.max_registration_bytes = 5 * SPW_MIB}, 0));
    assert_int_equal(rig.piece_count, 4);
    assert_int_equal(rig.fallbacks.count, 0);
    assert_ok(cudaGetLastError());

    assert_round_trip(rig.arena + 1, DEVICE_RIG_BYTES - 2);
    assert_int_equal(fake_cuda_calls("cudaMemcpyAsync"), 2 * 4);
    assert_round_trip(rig.arena + 4 * SPW_MIB, 4 * SPW_MIB);
    assert_int_equal(fake_cuda_calls("cudaMemcpyAsync"), 2 * 4 + 2);
    assert_int_equal(fake_cuda_counts().pageable_copies, 0);
}

static void a_copy_may_reach_past_both_ends_of_the_arena(void **state)
{
    static char host[3 * SPW_MIB];

    fake_cuda_reset(NULL);
    assert_ok(spw_device_open(SPW_DEVICE_CUDA, 0, &rig.device));
    assert_ok(spw_device_allocate(rig.device, sizeof host, (void **)&rig.memory));
    assert_ok(
        spw_device_register(rig.device, host + SPW_MIB, SPW_MIB, &rig.fallbacks, &rig.piece_count));
    assert_round_trip(host, sizeof host);
    assert_int_equal(fake_cuda_counts().pageable_copies, 2 * 2);
}

static void a_copy_may_cross_the_edges_of_what_the_caller_has_pinned(void **state)
{
    static _Alignas(SPW_SECTOR_BYTES) char host[SPW_MIB];
    const uint64_t edges[] = {77, 3 * SPW_SECTOR_BYTES, 100 * SPW_SECTOR_BYTES + 1};

    assert_ok(open_on((struct fake_cuda_machine){0}, 0));
    for (size_t i = 0; i < 2; i++)
        assert_ok(cudaHostRegister(host + edges[i], edges[i + 1] - edges[i], 0));
    assert_round_trip(host + 1, sizeof host - 2);
    for (size_t i = 0; i < 2; i++)
        assert_ok(cudaHostUnregister(host + edges[i]));
    assert_in_range(fake_cuda_calls("cudaMemcpyAsync"), 2 * 4, 500);
}

static void a_refused_piece_rolls_the_others_back(void **state)
{
    for (uint64_t limit_bytes = SPW_MIB; limit_bytes < DEVICE_RIG_BYTES; limit_bytes *= 3) {
        assert_ok(open_on((struct fake_cuda_machine){.max_registration_bytes = 4 * SPW_MIB,
                                                     .max_registered_bytes = limit_bytes},
                          0));
        assert_int_equal(rig.piece_count, 0);
        assert_int_equal(fake_cuda_counts().registrations, 0);
        assert_ok(cudaGetLastError());
        assert_int_equal(rig.fallbacks.count, 1);
        assert_string_equal(rig.fallbacks.entries[0].topic, "host.register");
        assert_contains(rig.fallbacks.entries[0].message, "out of memory");
        assert_round_trip(rig.arena, 5 * SPW_MIB);
        close_without_leaks(state);
    }
}

static void strict_mode_refuses_pageable_copies(void **state)
{
    rig.fallbacks.strict = true;
    assert_fails(open_on((struct fake_cuda_machine){.cannot_register = true}, 0), -ENOTSUP,
                 "does not support");
    assert_int_equal(fake_cuda_calls("cudaHostRegister"), 0);
}

static void a_finished_ticket_costs_no_call(void **state)
{
    assert_ok(open_on((struct fake_cuda_machine){0}, 0));
    assert_ok(device_rig_download(&rig, rig.arena, 0, 1)); /* so that both threads have started */
    assert_ok(device_rig_upload(&rig, 0, rig.arena, 1));

    uint64_t call_count = fake_cuda_calls(NULL);
    assert_ok(spw_device_await(rig.device, 1, NULL));
    assert_int_equal(fake_cuda_calls(NULL), call_count);
}

static void another_devices_stream_is_the_callers_mistake(void **state)
{
    struct spw_follower *follower;

    assert_ok(open_on((struct fake_cuda_machine){.device_count = 2}, 1));

    cudaStream_t stream = create_stream();
    assert_fails(spw_follower_open(rig.device, stream, mark_log_add, NULL, &follower), -EINVAL,
                 "does not belong to device 1");
    assert_ok(cudaStreamDestroy(stream));
    assert_fails(spw_device_refuse_capture(rig.device, stream), -EINVAL, "invalid handle");
    assert_ok(spw_device_status(rig.device));
}

static void allocating_leaves_a_capture_intact(void **state)
{
    cudaGraph_t graph;
    void *memory;

    assert_ok(open_on((struct fake_cuda_machine){0}, 0));

    cudaStream_t stream = create_stream();
    assert_ok(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(spw_device_allocate(rig.device, SPW_MIB, &memory));
    assert_ok(cudaStreamEndCapture(stream, &graph));
    assert_ok(cudaGraphDestroy(graph));
    assert_ok(cudaStreamDestroy(stream));
}

/*
 * Sends bytes to the device and back, with an await and a mark for each part. Gives the first
 * error, but sees every copy out. What a finished copy had is overwritten at once, so that under
 * a sanitizer a copy that still runs is a race.
 */
static int run_traffic(struct spw_follower *follower, uint64_t *mark_count)
{
    enum { PART_COUNT = 20, PART_BYTES = 512 };
    char *host = rig.arena + DEVICE_RIG_BYTES / 2 - PART_BYTES / 2; /* across two pieces */
    struct watched_copy copies[PART_COUNT];
    uint64_t seed = *mark_count;
    int status = 0;

    device_pattern_fill(host, PART_COUNT * PART_BYTES, seed);
    for (size_t i = 0; i < PART_COUNT; i++)
        watched_copy_submit(&copies[i], rig.device, SPW_TO_DEVICE, rig.memory + i * PART_BYTES,
                            host + i * PART_BYTES, PART_BYTES);
    for (size_t i = 0; !status && i < PART_COUNT; i++) {
        status = spw_device_await(rig.device, watched_copy_ticket(&copies[i]), NULL);
        if (!status)
            status = spw_follower_wait_for_room(follower, device_rig_patience());
        if (!status)
            status = spw_follower_mark(follower, *mark_count);
        *mark_count += !status;
    }
    for (size_t i = 0; i < PART_COUNT; i++) {
        int copy_status = watched_copy_finish(&copies[i]);

        status = status ? status : copy_status;
        memset(host + i * PART_BYTES, 0, PART_BYTES);
    }
    if (!status)
        status = spw_follower_drain(follower, device_rig_patience());
    if (!status)
        status = device_rig_download(&rig, host, 0, PART_COUNT * PART_BYTES);
    assert_true(status || device_pattern_matches(host, PART_COUNT * PART_BYTES, seed));
    return status;
}

static void traffic_neither_allocates_nor_spins_nor_disturbs_the_thread(void **state)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    struct spw_follower *follower;
    struct mark_log log = {0};
    uint64_t mark_count = 0;
    int current_device;

    assert_ok(open_on((struct fake_cuda_machine){.device_count = 2, .max_delay_us = 200}, 1));
    assert_ok(spw_follower_open(rig.device, NULL, mark_log_add, &log, &follower));
    assert_true(heap_call_count > 0);
    heap_call_count = 0;
    for (int round = 0; round < 20; round++)
        assert_ok(run_traffic(follower, &mark_count));
    assert_int_equal(heap_call_count, 0);
    spw_follower_close(follower);

    assert_int_equal(fake_cuda_counts().spinning_waits, 0);
    assert_true(fake_cuda_calls("cudaStreamWaitEvent") > 0);
    assert_ok(cudaGetDevice(&current_device));
    assert_int_equal(current_device, 0);
    assert_ok(cudaThreadExchangeStreamCaptureMode(&mode));
    assert_int_equal(mode, cudaStreamCaptureModeGlobal);
}

static void a_failed_copy_is_done_only_once_its_stream_has_stopped(void **state)
{
    static const char *const functions[] = {"cudaEventRecord", "cudaEventSynchronize"};

    for (uint64_t seed = 0; seed < 20; seed++) {
        assert_ok(open_on((struct fake_cuda_machine){.max_delay_us = 5000, .seed = seed}, 0));
        device_pattern_fill(fake_cuda_view(rig.memory), SPW_MIB, seed);
        fake_cuda_fail(functions[seed % 2], 1, cudaErrorUnknown, false);
        assert_int_equal(device_rig_download(&rig, rig.arena, 0, SPW_MIB), -ENODEV);
        assert_true(device_pattern_matches(rig.arena, SPW_MIB, seed));

        assert_int_equal(device_rig_upload(&rig, 0, rig.arena, 1), -ENODEV);
        assert_int_equal(fake_cuda_calls("cudaMemcpyAsync"), 1);
        assert_fails(spw_device_status(rig.device), -ENODEV, functions[seed % 2]);
        close_without_leaks(state);
    }
}

static void a_fault_ends_marks_that_are_waiting(void **state)
{
    struct spw_follower *follower;
    struct mark_log log = {0};
    sem_t release;

    sem_init(&release, 0, 0);
    assert_ok(open_on((struct fake_cuda_machine){0}, 0));
    assert_ok(spw_follower_open(rig.device, NULL, mark_log_add, &log, &follower));
    assert_ok(fake_cuda_launch(NULL, hold_stream, &release));
    for (uint64_t mark = 0; mark < 10; mark++)
        assert_ok(spw_follower_mark(follower, mark));
    fake_cuda_break(cudaErrorIllegalAddress);
    sem_post(&release);

    assert_fails(spw_follower_drain(follower, SPW_FOREVER), -ENODEV, "illegal memory access");
    assert_int_equal(spw_follower_mark(follower, 10), -ENODEV);
    spw_follower_close(follower);
    assert_int_equal(log.count, 10);
    assert_int_equal(log.failed_count, 10);
}

/* From open to close. False if it ended before the call that was to fail. */
static bool live_through_failure(uint64_t nth, bool sticky)
{
    struct spw_follower *follower = NULL;
    struct mark_log log = {0};
    uint64_t mark_count = 0;

    fake_cuda_reset(&(struct fake_cuda_machine){.device_count = 2,
                                                .numa_node = -1,
                                                .max_registration_bytes = DEVICE_RIG_BYTES / 2,
                                                .max_delay_us = 20,
                                                .seed = nth});
    fake_cuda_fail(NULL, nth, cudaErrorLaunchFailure, sticky);

    int status = device_rig_open(&rig, SPW_DEVICE_CUDA, 1);
    if (!status)
        status = spw_follower_open(rig.device, NULL, mark_log_add, &log, &follower);
    if (!status)
        status = run_traffic(follower, &mark_count);
    if (status) {
        assert_int_equal(status, -ENODEV);
        assert_int_equal(fake_cuda_counts().injected_failures, 1);
        if (follower)
            assert_fails(spw_device_status(rig.device), -ENODEV, "error 719");
    }
    spw_follower_close(follower);
    assert_int_equal(log.count, mark_count);
    assert_int_equal(log.out_of_order_count, 0);
    close_without_leaks(NULL);
    assert_true(sticky || cudaGetLastError() == cudaSuccess);
    return fake_cuda_counts().injected_failures > 0;
}

static void any_call_may_fail_without_a_leak_or_a_hang(void **state)
{
    for (int sticky = 0; sticky <= 1; sticky++) {
        uint64_t nth = 1;

        while (live_through_failure(nth, sticky))
            nth++;
        assert_true(nth > 300);
    }
}

#define TEST(function) cmocka_unit_test_teardown(function, close_without_leaks)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_missing_driver_is_explained),
        TEST(a_missing_gpu_is_explained),
        TEST(a_forked_process_is_told_what_to_do),
        TEST(a_thread_without_a_context_starts_none_on_another_gpu),
        TEST(the_node_comes_from_the_driver_or_else_from_sysfs),
        TEST(a_full_gpu_gives_the_numbers_and_clears_the_error),
        TEST(whole_granules_fill_the_gpu_exactly),
        TEST(memory_is_aligned_even_if_the_driver_does_its_least),
        TEST(the_arena_is_one_piece_where_it_can_be),
        TEST(a_capped_driver_gets_pieces_that_no_copy_crosses),
        TEST(a_copy_may_reach_past_both_ends_of_the_arena),
        TEST(a_copy_may_cross_the_edges_of_what_the_caller_has_pinned),
        TEST(a_refused_piece_rolls_the_others_back),
        TEST(strict_mode_refuses_pageable_copies),
        TEST(a_finished_ticket_costs_no_call),
        TEST(another_devices_stream_is_the_callers_mistake),
        TEST(allocating_leaves_a_capture_intact),
        TEST(traffic_neither_allocates_nor_spins_nor_disturbs_the_thread),
        TEST(a_failed_copy_is_done_only_once_its_stream_has_stopped),
        TEST(a_fault_ends_marks_that_are_waiting),
        TEST(any_call_may_fail_without_a_leak_or_a_hang),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
