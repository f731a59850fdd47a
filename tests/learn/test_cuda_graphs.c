/* Replayed steps on the fake GPU, and graphs that capture them. */
#include <unistd.h>

#include "device/device_rig.h"
#include "fake_cuda/fake_cuda.h"
#include "learn/keepsake.h"
#include "learn/script.h"

static void begin_capture(const struct actor *actor)
{
    assert_int_equal(cudaStreamBeginCapture(actor->worker.stream, cudaStreamCaptureModeGlobal),
                     cudaSuccess);
}

static cudaGraphExec_t end_capture(const struct actor *actor)
{
    cudaGraphExec_t executable;
    cudaGraph_t graph;

    assert_int_equal(cudaStreamEndCapture(actor->worker.stream, &graph), cudaSuccess);
    assert_int_equal(cudaGraphInstantiateWithFlags(&executable, graph, 0), cudaSuccess);
    cudaGraphDestroy(graph);
    return executable;
}

static uint64_t calls_but_launches(void)
{
    return fake_cuda_calls(NULL) - fake_cuda_calls("cudaLaunchHostFunc");
}

static void a_replayed_iteration_makes_no_cuda_call(void **state)
{
    static const char script[] = "w=1000 a=1000; a- b=10<a* s=100*; b- y=1000";

    plug_in_gpu(0, 100);
    struct actor *actor = solo_open(ON_GPU, "");
    play(actor, "%s", script);
    play(actor, "%s", script);
    uint64_t calls = calls_but_launches();
    for (int i = 0; i < 5; i++)
        play(actor, "%s", script);
    assert_int_equal(calls_but_launches(), calls);
    solo_close(actor);
}

struct counting {
    char *state, *temp, *output;
};

/* Passes the number of launches so far through the temp to the output. */
static void count(void *argument)
{
    const struct counting *tensors = argument;
    char *counter = fake_cuda_view(tensors->state), *temp = fake_cuda_view(tensors->temp);

    *temp = ++*counter;
    *(char *)fake_cuda_view(tensors->output) = *temp;
}

static void launch_graphs(const char *settings)
{
    struct actor *actor = solo_open(ON_GPU, settings);
    struct spw_operand operands[] = {
        {sizeof *operands, "t", 64, SPW_TENSOR_STATE, .access = SPW_ACCESS_READ | SPW_ACCESS_WRITE},
        {sizeof *operands, "a", 1, .access = SPW_ACCESS_WRITE | SPW_ACCESS_RELEASE},
        {sizeof *operands, "y", 1, SPW_TENSOR_OUTPUT, .access = SPW_ACCESS_WRITE}};
    spw_output *outputs[10];
    char found;

    play(actor, "t a=1- y=1");
    assert_ok(spw_program_freeze(actor->stage->program, PATIENCE_NS));
    play(actor, "t a=1- y=1");

    begin_capture(actor);
    assert_ok(spw_frame_begin(actor->frame));
    assert_ok(spw_step_use(actor->frame, operands, 3, 0));
    struct counting tensors = {operands[0].data, operands[1].data, operands[2].data};
    assert_int_equal(fake_cuda_launch(actor->worker.stream, count, &tensors), cudaSuccess);
    assert_ok(spw_step_end(actor->frame));
    assert_ok(spw_frame_end(actor->frame, 0));
    cudaGraphExec_t graph = end_capture(actor);

    for (size_t i = 0; i < SPW_COUNT(outputs); i++) {
        assert_int_equal(cudaGraphLaunch(graph, actor->worker.stream), cudaSuccess);
        assert_ok(spw_output_hold(actor->frame, operands[2].tensor, PATIENCE_NS, &outputs[i]));
    }
    for (size_t i = 0; i < SPW_COUNT(outputs); i++) {
        assert_ok(spw_output_read(outputs[i], 0, &found, 1, PATIENCE_NS));
        assert_int_equal(found, i + 1);
        spw_output_release(outputs[i], NULL);
    }
    cudaGraphExecDestroy(graph);
    solo_close(actor);
}

static void each_launch_of_a_graph_gives_an_output_to_hold(void **state)
{
    plug_in_gpu(1, 1000);
    launch_graphs("");
    launch_graphs("program.keep_buffer=false program.zero=true program.check=true");
}

static void a_copy_that_is_still_to_come_never_lands_on_its_blocks_next_owner(void **state)
{
    static const char zeros[100000];
    spw_output *output;
    void *block;
    sem_t release;

    plug_in_gpu(0, 0);
    struct actor *actor = solo_open(ON_GPU, "");
    struct worker other = worker_open(true);
    struct spw_allocation request = {sizeof request, .stream = other.stream};

    play(actor, "y=100000");
    assert_ok(spw_program_freeze(actor->stage->program, PATIENCE_NS));
    play(actor, "y=100000");
    sem_init(&release, 0, 0);
    assert_int_equal(fake_cuda_launch(actor->worker.stream, hold_stream, &release), cudaSuccess);
    assert_ok(spw_output_hold(actor->frame, handle_of(actor, 'y'), 0, &output));
    assert_int_equal(spw_output_read(output, 0, &(char[sizeof zeros]){0}, sizeof zeros, 0),
                     -ETIMEDOUT);
    spw_output_release(output, other.stream);
    assert_ok(spw_pool_allocate(actor->stage->pool, sizeof zeros, &request, &block));
    assert_ok(worker_write(&other, block, zeros, sizeof zeros));
    usleep(5000); /* in which a write that did not wait would get there first */

    sem_post(&release);
    worker_await(&actor->worker);
    assert_ok(worker_check(&other, block, zeros, sizeof zeros));
    worker_close(&other);
    assert_ok(spw_pool_free(actor->stage->pool, block));
    solo_close(actor);
}

static void what_a_graph_could_not_repeat_is_refused_under_capture(void **state)
{
    static const char *const steps[] = {
        "a=2000", "b=1000", "a=1000?", "v=100",
        "t=100",  "i=1000", "s=1100" /* has room, but each launch would zero it */};

    plug_in_gpu(2, 100);
    struct actor *actor = solo_open(ON_GPU, "");
    play(actor, "a=1000 i=1000 s=100");
    play(actor, "a=1000 i=1000 s=1000");
    assert_ok(spw_program_freeze(actor->stage->program, PATIENCE_NS));
    play(actor, "a=1000 i=1000 s");

    begin_capture(actor);
    assert_ok(actor_begin(actor));
    for (size_t i = 0; i < SPW_COUNT(steps); i++)
        assert_fails(script_run_steps(actor, steps[i]), -EINVAL, "captur");
    assert_ok(script_run_steps(actor, "a=1000 s"));
    assert_ok(actor_end(actor));
    cudaGraphExecDestroy(end_capture(actor));
    play(actor, "a=2000 v=100 s=1100");
    solo_close(actor);
}

static void a_host_pool_beside_a_gpu_is_used_by_the_cpu(void **state)
{
    plug_in_gpu(3, 100);
    struct actor *actor = solo_open(ON_HOST, "device.kind=cuda device.size=1M");
    struct keepsake kept;

    for (int i = 0; i < 3; i++)
        assert_int_equal(play(actor, "i=1000 w=1000 a=1000; a- s=100* y=1000"), 0);
    assert_ok(keepsake_hold(actor, 'y', &kept));
    assert_ok(keepsake_release(&kept, &actor->worker));
    solo_close(actor);
    assert_int_equal(fake_cuda_leaks(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replayed_iteration_makes_no_cuda_call),
        cmocka_unit_test(each_launch_of_a_graph_gives_an_output_to_hold),
        cmocka_unit_test(a_copy_that_is_still_to_come_never_lands_on_its_blocks_next_owner),
        cmocka_unit_test(what_a_graph_could_not_repeat_is_refused_under_capture),
        cmocka_unit_test(a_host_pool_beside_a_gpu_is_used_by_the_cpu),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
