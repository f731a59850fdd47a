/*
 * Runs 64 MiB of weights through 16 MiB of memory, layer by layer, on the CPU.
 * Each layer adds its weights to a running sum.
 */
#include <stdio.h>
#include <stdlib.h>

#include <spillway.h>

enum { LAYERS = 16, WIDTH = 1 << 20 };

static void check(int status)
{
    if (status) {
        fprintf(stderr, "%s\n", spw_last_error());
        exit(1);
    }
}

static spw_manager *open_tiers(void)
{
    spw_options *options;
    spw_manager *manager;

    check(spw_options_create(&options));
    check(spw_options_set(options, "device.kind", "none"));
    check(spw_options_set(options, "host.size", "16M"));
    check(spw_options_set(options, "disk.path", "/var/tmp"));
    check(spw_manager_open(options, &manager));
    spw_options_destroy(options);
    return manager;
}

static spw_tensor declare(spw_program *program, const char *name, enum spw_tensor_kind kind)
{
    struct spw_tensor_info info = {
        .struct_size = sizeof info, .name = name, .size_bytes = WIDTH * sizeof(int), .kind = kind};
    spw_tensor tensor;

    check(spw_program_add_tensor(program, &info, &tensor));
    return tensor;
}

static void iterate(spw_frame *frame, const spw_tensor *weights, spw_tensor sum)
{
    check(spw_frame_begin(frame));
    for (int layer = 0; layer < LAYERS; layer++) {
        check(spw_step_begin(frame, SPW_FOREVER)); /* later layers are read meanwhile */
        const int *weight = spw_tensor_data(frame, weights[layer]);
        int *total = spw_tensor_data(frame, sum);
        for (int i = 0; i < WIDTH; i++)
            total[i] += weight[i];
        check(spw_step_end(frame));
    }
    check(spw_frame_end(frame, SPW_FOREVER));
}

int main(void)
{
    static int values[WIDTH];
    spw_manager *manager = open_tiers();
    spw_tensor weights[LAYERS];
    spw_program *program;
    spw_frame *frame;

    check(spw_program_create(&program));
    spw_tensor sum = declare(program, "sum", SPW_TENSOR_STATE);
    for (int layer = 0; layer < LAYERS; layer++) {
        char name[32];

        snprintf(name, sizeof name, "layer%d", layer);
        weights[layer] = declare(program, name, SPW_TENSOR_CONST);
        spw_tensor reads[] = {weights[layer], sum};
        struct spw_step_info step = {.struct_size = sizeof step,
                                     .name = name,
                                     .reads = reads,
                                     .read_count = 2,
                                     .writes = &sum,
                                     .write_count = 1};
        check(spw_program_add_step(program, &step));
    }
    check(spw_program_plan(program, manager, NULL));

    for (int layer = 0; layer < LAYERS; layer++) {
        for (int i = 0; i < WIDTH; i++)
            values[i] = layer + 1;
        check(spw_program_load(program, weights[layer], 0, values, sizeof values, SPW_FOREVER));
    }
    check(spw_frame_open(program, NULL, &frame));
    check(spw_frame_write(frame, sum, 0, NULL, sizeof values, SPW_FOREVER));
    iterate(frame, weights, sum);
    iterate(frame, weights, sum);
    check(spw_frame_read(frame, sum, 0, values, sizeof values, SPW_FOREVER));
    printf("Twice the sum of 1 to %d is %d.\n", LAYERS, values[WIDTH - 1]);

    spw_frame_close(frame);
    spw_program_destroy(program);
    spw_manager_close(manager);
    return values[WIDTH - 1] != LAYERS * (LAYERS + 1);
}
