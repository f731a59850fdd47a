/* What the memory, the links and the followers of every kind of device with memory must do. */
#include <unistd.h>

#include "base/array.h"
#include "base/thread.h"
#include "device/each_kind.h"

static struct spw_follower *follow(void *followed_stream, struct mark_log *log)
{
    struct spw_follower *follower;

    assert_ok(spw_follower_open(rig.device, followed_stream, mark_log_add, log, &follower));
    return follower;
}

static void describes_itself(void **state)
{
    const struct spw_device_info *info = spw_device_info(rig.device);

    assert_int_equal(info->kind, kind);
    assert_true(strlen(info->name) > 0);
    assert_true(info->numa_node >= -1);
    assert_int_equal(info->free_bytes > 0, kind == SPW_DEVICE_CUDA);
    assert_int_equal(rig.piece_count > 0, kind == SPW_DEVICE_CUDA && rig.fallbacks.count == 0);
}

static void allocations_are_aligned_and_usable_to_their_end(void **state)
{
    const uint64_t sizes[] = {1, 300, 4096, 70001, 3 * SPW_MIB + 1};
    void *memory[SPW_COUNT(sizes)];
    struct watched_copy copy;

    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        assert_ok(spw_device_allocate(rig.device, sizes[i], &memory[i]));
        assert_int_equal((uintptr_t)memory[i] % SPW_SECTOR_BYTES, 0);
        device_pattern_fill(rig.arena, sizes[i], i);
        watched_copy_submit(&copy, rig.device, SPW_TO_DEVICE, memory[i], rig.arena, sizes[i]);
        assert_ok(watched_copy_finish(&copy));
    }
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        watched_copy_submit(&copy, rig.device, SPW_FROM_DEVICE, rig.arena, memory[i], sizes[i]);
        assert_ok(watched_copy_finish(&copy));
        assert_true(device_pattern_matches(rig.arena, sizes[i], i));
        spw_device_free(rig.device, memory[i]);
    }
}

static void a_refused_allocation_does_no_harm(void **state)
{
    void *memory;

    assert_fails(spw_device_allocate(rig.device, SPW_TIB << 20, &memory), -ENOMEM, "device.size");
    assert_ok(spw_device_allocate(rig.device, SPW_MIB, &memory));
    assert_ok(device_rig_upload(&rig, 0, rig.arena, SPW_MIB));
    spw_device_free(rig.device, memory);
}

static void copies_are_exact_at_any_size_and_alignment(void **state)
{
    enum { GUARD = 0x5a };
    uint64_t seed = 1;

    for (uint64_t round = 0; round < 69; round++) {
        uint64_t size_bytes = random_below(&seed, UINT64_C(1) << round % 23);
        uint64_t device_offset = random_below(&seed, 200);
        char *from = rig.arena + random_below(&seed, 200);
        char *to = rig.arena + DEVICE_RIG_BYTES / 2 + random_below(&seed, 200);

        device_pattern_fill(from, size_bytes, round);
        memset(to - 1, GUARD, size_bytes + 2);
        assert_ok(device_rig_upload(&rig, device_offset, from, size_bytes));
        assert_ok(device_rig_download(&rig, to, device_offset, size_bytes));
        assert_true(device_pattern_matches(to, size_bytes, round));
        assert_int_equal(to[-1], GUARD);
        assert_int_equal(to[size_bytes], GUARD);
    }
}

static void the_host_side_may_be_any_memory(void **state)
{
    static char from[SPW_MIB], to[SPW_MIB];

    device_pattern_fill(from, sizeof from, kind);
    assert_ok(device_rig_upload(&rig, 0, from, sizeof from));
    assert_ok(device_rig_download(&rig, to, 0, sizeof to));
    assert_memory_equal(to, from, sizeof to);
}

static void copies_run_in_order_of_submission(void **state)
{
    static struct watched_copy copies[200];
    const uint64_t count = SPW_COUNT(copies);

    /* Each copy overwrites all but the first byte of the one before it. */
    for (uint64_t i = 0; i < count; i++) {
        char *from = memset(rig.arena + i * count, (int)i, count);

        watched_copy_submit(&copies[i], rig.device, SPW_TO_DEVICE, rig.memory + i, from, count - i);
    }
    assert_ok(watched_copy_finish(&copies[count - 1]));
    for (uint64_t i = 0; i < count - 1; i++)
        assert_int_equal(sem_trywait(&copies[i].done), 0);

    assert_ok(device_rig_download(&rig, rig.arena, 0, count));
    for (uint64_t i = 0; i < count; i++) {
        assert_int_equal(copies[i].ticket, i + 1);
        assert_int_equal((unsigned char)rig.arena[i], i);
    }
}

/* A staging slot that is refilled from within `done`, as a disk read would refill it. */
enum { LOAD_COUNT = 10000, LOAD_BYTES = 1024, SLOT_COUNT = 2 };

struct staging_slot {
    struct spw_device_copy copy;
    char *buffer;
    uint64_t load;
    int status;
    sem_t finished;
};

static void load_through(struct staging_slot *slot)
{
    device_pattern_fill(slot->buffer, LOAD_BYTES, slot->load);
    slot->copy.from = slot->buffer;
    slot->copy.to = rig.memory + slot->load * LOAD_BYTES;
    spw_device_submit(rig.device, &slot->copy);
}

static void load_next(struct spw_device_copy *copy, int status)
{
    struct staging_slot *slot = SPW_CONTAINER(copy, struct staging_slot, copy);

    slot->status = status;
    slot->load += SLOT_COUNT;
    if (!status && slot->load < LOAD_COUNT)
        load_through(slot);
    else
        sem_post(&slot->finished);
}

static void a_staging_slot_is_free_once_its_copy_is_done(void **state)
{
    static struct staging_slot slots[SLOT_COUNT];

    for (size_t i = 0; i < SLOT_COUNT; i++) {
        slots[i] = (struct staging_slot){
            .copy = {SPW_TO_DEVICE, .size_bytes = LOAD_BYTES, .done = load_next},
            .buffer = rig.arena + i * LOAD_BYTES,
            .load = i,
        };
        sem_init(&slots[i].finished, 0, 0);
        load_through(&slots[i]);
    }
    for (size_t i = 0; i < SLOT_COUNT; i++) {
        device_rig_take(&slots[i].finished);
        assert_ok(slots[i].status);
    }
    assert_ok(device_rig_download(&rig, rig.arena, 0, LOAD_COUNT * LOAD_BYTES));
    for (uint64_t load = 0; load < LOAD_COUNT; load++)
        assert_true(device_pattern_matches(rig.arena + load * LOAD_BYTES, LOAD_BYTES, load));
}

/* Gives its argument if every round trip kept its bytes. */
static void *make_round_trips(void *host)
{
    uint64_t offset = (char *)host - rig.arena, size_bytes = 16 * SPW_KIB;

    for (uint64_t seed = offset; seed < offset + 200; seed++) {
        device_pattern_fill(host, size_bytes, seed);
        if (device_rig_upload(&rig, offset, host, size_bytes) ||
            device_rig_download(&rig, memset(host, 0, size_bytes), offset, size_bytes) ||
            !device_pattern_matches(host, size_bytes, seed))
            return NULL;
    }
    return host;
}

static void threads_share_both_links(void **state)
{
    pthread_t threads[4];
    void *results[SPW_COUNT(threads)];

    for (size_t i = 0; i < SPW_COUNT(threads); i++)
        assert_ok(pthread_create(&threads[i], NULL, make_round_trips, rig.arena + i * SPW_MIB));
    for (size_t i = 0; i < SPW_COUNT(threads); i++)
        pthread_join(threads[i], &results[i]);
    for (size_t i = 0; i < SPW_COUNT(threads); i++)
        assert_non_null(results[i]);
}

static void work_after_an_await_sees_the_copy(void **state)
{
    const uint64_t size_bytes = 2 * SPW_MIB, last_page = size_bytes - SPW_SECTOR_BYTES;
    char *seen = rig.arena + size_bytes;
    struct mark_log log = {0};
    struct spw_follower *follower = follow(stream, &log);

    for (int round = 1; round <= 100; round++) {
        struct watched_copy copy;

        memset(rig.arena + last_page, round, SPW_SECTOR_BYTES);
        watched_copy_submit(&copy, rig.device, SPW_TO_DEVICE, rig.memory, rig.arena, size_bytes);
        assert_ok(spw_device_await(rig.device, watched_copy_ticket(&copy), stream));
        launch_copy(seen, rig.memory + last_page, SPW_SECTOR_BYTES, 0);
        assert_ok(spw_follower_drain(follower, device_rig_patience()));
        assert_ok(watched_copy_finish(&copy));
        assert_memory_equal(seen, rig.arena + last_page, SPW_SECTOR_BYTES);
    }
    spw_follower_close(follower);
    assert_int_equal(log.count, 0);
}

static void only_an_issued_ticket_can_be_awaited(void **state)
{
    assert_fails(spw_device_await(rig.device, 1, stream), -EINVAL, "ticket 1");
    assert_ok(device_rig_upload(&rig, 0, rig.arena, 1));
    assert_ok(spw_device_await(rig.device, 1, stream));
}

static void marks_are_reached_in_order(void **state)
{
    enum { MARK_COUNT = 1000 };
    struct mark_log log = {0};
    struct spw_follower *follower = follow(stream, &log);

    for (uint64_t mark = 0; mark < MARK_COUNT; mark++) {
        assert_ok(spw_follower_wait_for_room(follower, device_rig_patience()));
        assert_ok(spw_follower_mark(follower, mark));
        if (mark == MARK_COUNT / 2) {
            assert_ok(spw_follower_drain(follower, device_rig_patience()));
            assert_int_equal(log.count, mark + 1);
        }
    }
    spw_follower_close(follower);
    assert_int_equal(log.count, MARK_COUNT);
    assert_int_equal(log.out_of_order_count + log.failed_count, 0);
}

static void post(void *semaphore, uint64_t mark, int status)
{
    sem_post(semaphore);
}

static void a_store_behind_a_mark_holds_a_late_producers_bytes(void **state)
{
    char *stored = rig.arena + SPW_MIB;
    struct spw_follower *follower;
    sem_t reached;

    sem_init(&reached, 0, 0);
    assert_ok(spw_follower_open(rig.device, stream, post, &reached, &follower));
    for (uint64_t round = 0; round < 20; round++) {
        device_pattern_fill(rig.arena, 64 * SPW_KIB, round);
        launch_copy(rig.memory, rig.arena, 64 * SPW_KIB, 3000);
        assert_ok(spw_follower_mark(follower, round));
        device_rig_take(&reached);
        assert_ok(device_rig_download(&rig, stored, 0, 64 * SPW_KIB));
        assert_true(device_pattern_matches(stored, 64 * SPW_KIB, round));
    }
    spw_follower_close(follower);
}

static void closing_a_follower_waits_for_unmarked_work(void **state)
{
    struct mark_log log = {0};
    struct spw_follower *follower = follow(stream, &log);

    device_pattern_fill(rig.arena, SPW_KIB, 7);
    assert_ok(device_rig_upload(&rig, 0, rig.arena, SPW_KIB));
    launch_copy(rig.arena + SPW_MIB, rig.memory, SPW_KIB, 20000);
    spw_follower_close(follower);
    assert_true(device_pattern_matches(rig.arena + SPW_MIB, SPW_KIB, 7));
}

static const struct CMUnitTest every_kind[] = {
    TEST(describes_itself),
    TEST(allocations_are_aligned_and_usable_to_their_end),
    TEST(a_refused_allocation_does_no_harm),
    TEST(copies_are_exact_at_any_size_and_alignment),
    TEST(the_host_side_may_be_any_memory),
    TEST(copies_run_in_order_of_submission),
    TEST(a_staging_slot_is_free_once_its_copy_is_done),
    TEST(threads_share_both_links),
    TEST(work_after_an_await_sees_the_copy),
    TEST(only_an_issued_ticket_can_be_awaited),
    TEST(marks_are_reached_in_order),
    TEST(a_store_behind_a_mark_holds_a_late_producers_bytes),
    TEST(closing_a_follower_waits_for_unmarked_work),
};

#if SPW_WITH_CUDA
static void a_held_stream_times_out_and_then_catches_up(void **state)
{
    struct mark_log log = {0};
    struct spw_follower *follower = follow(stream, &log);
    uint64_t mark_count = 0;
    sem_t release;

    sem_init(&release, 0, 0);
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &release));
    while (spw_follower_wait_for_room(follower, 0) == 0) {
        assert_fails(spw_follower_drain(follower, 0), -ETIMEDOUT, "stream"); /* takes no room */
        assert_ok(spw_follower_mark(follower, mark_count++));
    }
    assert_int_equal(spw_follower_wait_for_room(follower, spw_deadline(SPW_NS_PER_MS)), -ETIMEDOUT);
    assert_fails(spw_follower_mark(follower, mark_count), -EINVAL, "no room");
    assert_int_equal(log.count, 0);

    sem_post(&release);
    for (uint64_t deadline_ns = device_rig_patience(); spw_follower_drain(follower, 0); usleep(100))
        assert_true(spw_now_ns() < deadline_ns);
    assert_int_equal(log.count, mark_count);
    assert_int_equal(log.out_of_order_count + log.failed_count, 0);
    assert_cuda(cudaGetLastError());
    spw_follower_close(follower);
}

static void a_held_stream_delays_no_other_and_no_link(void **state)
{
    struct mark_log held_log = {0}, default_log = {0};
    struct spw_follower *held = follow(stream, &held_log), *other = follow(NULL, &default_log);
    sem_t release;

    sem_init(&release, 0, 0);
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &release));
    assert_ok(spw_follower_mark(held, 0));
    assert_ok(spw_follower_mark(other, 0));
    assert_ok(spw_follower_drain(other, device_rig_patience()));
    assert_ok(device_rig_upload(&rig, 0, rig.arena, SPW_MIB));
    assert_int_equal(default_log.count, 1);
    assert_int_equal(held_log.count, 0);

    sem_post(&release);
    spw_follower_close(held);
    spw_follower_close(other);
    assert_int_equal(held_log.count, 1);
}

static void a_capture_is_refused_and_survives(void **state)
{
    struct mark_log log = {0};
    struct spw_follower *follower = follow(stream, &log);
    cudaGraph_t graph;

    assert_ok(spw_device_refuse_capture(rig.device, stream));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_fails(spw_device_refuse_capture(rig.device, stream), -EINVAL, "captured");
    assert_fails(spw_follower_mark(follower, 0), -EINVAL, "captured");
    assert_fails(spw_follower_drain(follower, 0), -EINVAL, "captured");
    assert_ok(device_rig_upload(&rig, 0, rig.arena, SPW_MIB));
    assert_ok(spw_device_await(rig.device, 1, stream));
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphDestroy(graph));

    assert_ok(spw_follower_mark(follower, 0));
    spw_follower_close(follower);
    assert_int_equal(log.count, 1);
}

static const struct CMUnitTest with_streams[] = {
    TEST(a_held_stream_times_out_and_then_catches_up),
    TEST(a_held_stream_delays_no_other_and_no_link),
    TEST(a_capture_is_refused_and_survives),
};
#endif

int main(void)
{
    return RUN_ON_EACH_KIND(every_kind, with_streams);
}
