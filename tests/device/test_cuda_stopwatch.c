/* Timing work on a stream. */
#include <unistd.h>

#include "base/thread.h"
#include "device/each_kind.h"
#include "device/stopwatch.h"

enum { LAPS = 4 };

static struct {
    uint64_t count, label, start_ns, end_ns;
} latest;

static void note_lap(void *context, uint64_t label, uint64_t start_ns, uint64_t end_ns)
{
    assert_true(start_ns >= latest.end_ns && end_ns >= start_ns);
    latest.count++;
    latest.label = label;
    latest.start_ns = start_ns;
    latest.end_ns = end_ns;
}

static struct spw_stopwatch *open_stopwatch(void)
{
    struct spw_stopwatch *stopwatch;

    memset(&latest, 0, sizeof latest);
    assert_ok(
        spw_stopwatch_open(spw_lane_of(rig.device, stream), LAPS, note_lap, NULL, &stopwatch));
    return stopwatch;
}

static void a_lap_lasts_as_long_as_its_work(void **state)
{
    struct spw_stopwatch *stopwatch = open_stopwatch();
    uint64_t before_ns = spw_now_ns();

    spw_stopwatch_start(stopwatch);
    if (stream)
        launch_copy(rig.memory, rig.arena, 4096, 3000);
    else
        usleep(3000);
    spw_stopwatch_stop(stopwatch, 7);
    assert_ok(spw_stopwatch_drain(stopwatch, device_rig_patience()));
    assert_int_equal(latest.label, 7);
    assert_true(latest.end_ns - latest.start_ns >= 2 * SPW_NS_PER_MS);
    assert_true(latest.start_ns >= before_ns && latest.end_ns <= spw_now_ns());
    spw_stopwatch_close(stopwatch);
}

static void a_stall_is_no_part_of_a_lap_and_holds_nobody_up(void **state)
{
    struct spw_stopwatch *stopwatch = open_stopwatch();
    sem_t stall;

    sem_init(&stall, 0, 0);
    assert_cuda(cudaLaunchHostFunc(stream, hold_stream, &stall));
    for (uint64_t lap = 1; lap <= 3 * LAPS; lap++) {
        spw_stopwatch_start(stopwatch);
        spw_stopwatch_stop(stopwatch, lap);
    }
    assert_fails(spw_stopwatch_wait_for_room(stopwatch, spw_deadline(5 * SPW_NS_PER_MS)),
                 -ETIMEDOUT, "timed out");
    assert_int_equal(latest.count, 0);

    uint64_t released_ns = spw_now_ns();
    sem_post(&stall);
    assert_ok(spw_stopwatch_drain(stopwatch, device_rig_patience()));
    assert_int_equal(latest.count, LAPS);
    assert_int_equal(latest.label, LAPS);
    assert_true(latest.end_ns - latest.start_ns <= spw_now_ns() - released_ns);
    spw_stopwatch_close(stopwatch);
}

static void work_that_is_captured_is_left_out(void **state)
{
    struct spw_stopwatch *stopwatch = open_stopwatch();
    cudaGraph_t graph;

    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    spw_stopwatch_start(stopwatch);
    spw_stopwatch_stop(stopwatch, 1);
    spw_stopwatch_collect(stopwatch);
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphDestroy(graph));
    assert_ok(spw_stopwatch_drain(stopwatch, device_rig_patience()));
    assert_int_equal(latest.count, 0);
    spw_stopwatch_close(stopwatch);
}

int main(void)
{
    const struct CMUnitTest every_kind[] = {TEST(a_lap_lasts_as_long_as_its_work)};
    const struct CMUnitTest with_streams[] = {
        TEST(a_stall_is_no_part_of_a_lap_and_holds_nobody_up),
        TEST(work_that_is_captured_is_left_out),
    };

    return RUN_ON_EACH_KIND(every_kind, with_streams);
}
