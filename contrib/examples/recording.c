/*
 * Runs 64 MiB of weights through 16 MiB of memory, with nothing declared ahead.
 * Each layer adds its weights to the result of the one before.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <spillway.h>

enum { LAYERS = 32, WIDTH = 1 << 19, BYTES = WIDTH * sizeof(int), ITERATIONS = 4 };

static int ones[WIDTH];

static void check(int status)
{
    if (status) {
        fprintf(stderr, "%s\n", spw_last_error());
        exit(1);
    }
}

static spw_program *start_recording(void)
{
    static const char *const settings[][2] = {
        {"device.kind", "none"}, {"host.size", "16M"}, {"disk.path", "/var/tmp"}};
    spw_options *options;
    spw_manager *manager;
    spw_program *program;

    check(spw_options_create(&options));
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        check(spw_options_set(options, settings[i][0], settings[i][1]));
    check(spw_manager_open(options, &manager));
    check(spw_program_create(&program));
    check(spw_program_record(program, manager, NULL));
    spw_manager_close(manager); /* the program keeps it open */
    spw_options_destroy(options);
    return program;
}

static spw_tensor run_layer(spw_frame *frame, int layer)
{
    const char *hidden[] = {"even", "odd"};
    int is_first = layer == 0, is_last = layer == LAYERS - 1;
    char name[32];

    snprintf(name, sizeof name, "layer%d", layer);
    struct spw_operand step[] = {
        {sizeof *step, name, BYTES, SPW_TENSOR_CONST, SPW_ACCESS_READ, .contents = ones},
        {sizeof *step, is_first ? "prompt" : hidden[layer % 2], BYTES,
         is_first ? SPW_TENSOR_INPUT : SPW_TENSOR_TEMP, SPW_ACCESS_READ | SPW_ACCESS_RELEASE,
         .contents = is_first ? ones : NULL},
        {sizeof *step, is_last ? "result" : hidden[(layer + 1) % 2], BYTES,
         is_last ? SPW_TENSOR_OUTPUT : SPW_TENSOR_TEMP, .access = SPW_ACCESS_WRITE},
    };
    check(spw_step_use(frame, step, 3, SPW_FOREVER));
    const int *weight = step[0].data, *in = step[1].data;
    int *out = step[2].data;
    for (int i = 0; i < WIDTH; i++)
        out[i] = in[i] + weight[i];
    check(spw_step_end(frame));
    return step[2].tensor;
}

int main(void)
{
    static int values[WIDTH];
    spw_program *program = start_recording();
    spw_tensor result = 0;
    spw_frame *frame;
    spw_stats *stats;
    uint64_t on_demand;

    for (int i = 0; i < WIDTH; i++)
        ones[i] = 1;
    check(spw_frame_open(program, NULL, &frame));
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        check(spw_frame_begin(frame));
        for (int layer = 0; layer < LAYERS; layer++)
            result = run_layer(frame, layer);
        check(spw_frame_end(frame, SPW_FOREVER));
        if (iteration == 0) /* without this, iterations go on paging until the plan is ready */
            check(spw_program_await_plan(program, SPW_FOREVER));
    }
    check(spw_frame_read(frame, result, 0, values, sizeof values, SPW_FOREVER));
    check(spw_program_stats(program, &stats));
    check(spw_stats_number(stats, "plan.demand_iterations", &on_demand));
    printf("The result is %d, and %" PRIu64 " of %d iterations paged on demand.\n",
           values[WIDTH - 1], on_demand, ITERATIONS);

    spw_stats_destroy(stats);
    spw_frame_close(frame);
    spw_program_destroy(program);
    return values[WIDTH - 1] != LAYERS + 1 || on_demand != 1;
}
