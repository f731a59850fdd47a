/*
 * Streams a safetensors model layer by layer, through memory for two layers, and compares every
 * byte with a plain read. Give it a file, an index or a folder; with none it writes a small model.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <spillway.h>

static void check(int status)
{
    if (status) {
        fprintf(stderr, "weights: %s\n", spw_last_error());
        exit(1);
    }
}

static void write_model(char *path)
{
    enum { TENSORS = 24, BYTES = 500 * 500 * 4 };
    char header[4096] = "{";
    uint64_t length = 1;
    FILE *file = fdopen(mkstemp(path), "w");

    for (int i = 0; i < TENSORS; i++)
        length += (uint64_t)snprintf(
            header + length, sizeof header - length,
            "\"h.%d.%s\":{\"dtype\":\"U32\",\"shape\":[500,500],\"data_offsets\":[%d,%d]}%c", i / 2,
            i % 2 ? "down" : "up", i * BYTES, (i + 1) * BYTES, i + 1 < TENSORS ? ',' : '}');
    if (file) {
        fwrite(&length, sizeof length, 1, file);
        fputs(header, file);
        for (uint32_t word = 0; word < TENSORS * BYTES / 4; word++)
            fwrite(&word, sizeof word, 1, file);
    }
    if (!file || fclose(file)) {
        perror(path);
        exit(1);
    }
}

/* Adds the next layer as a step: tensors whose names agree through their first number. */
static uint64_t add_layer(spw_program *program, const spw_weights *weights, size_t *index)
{
    struct spw_weight_info first = {.struct_size = sizeof first}, info = first;
    spw_tensor reads[256];
    char name[32];
    struct spw_step_info step = {.struct_size = sizeof step, .name = name, .reads = reads};
    uint64_t size_bytes = 0;

    check(spw_weights_describe(weights, *index, &first));
    size_t prefix = strcspn(first.name, "0123456789");
    prefix += strspn(first.name + prefix, "0123456789") + 1;
    snprintf(name, sizeof name, "from%zu", *index);
    while (step.read_count < 256 && !spw_weights_describe(weights, *index, &info) &&
           !strncmp(info.name, first.name, prefix)) {
        check(spw_program_add_weight(program, weights, (*index)++, &reads[step.read_count++]));
        size_bytes += info.size_bytes + 4096; /* with room to align it */
    }
    check(spw_program_add_step(program, &step));
    return size_bytes;
}

/* Stands in for a layer's arithmetic. */
static void compare(const spw_weights *weights, size_t index, const char *data)
{
    static char piece[1 << 20];
    struct spw_weight_info info = {.struct_size = sizeof info};

    check(spw_weights_describe(weights, index, &info));
    for (uint64_t at = 0, size; at < info.size_bytes; at += size) {
        size = info.size_bytes - at < sizeof piece ? info.size_bytes - at : sizeof piece;
        check(spw_weights_read(weights, index, at, piece, size));
        if (memcmp(data + at, piece, size) != 0) {
            fprintf(stderr, "weights: tensor %zu has wrong bytes\n", index);
            exit(1);
        }
    }
}

static void iterate(spw_program *program, spw_frame *frame, const spw_weights *weights)
{
    struct spw_step_info step = {.struct_size = sizeof step};

    check(spw_frame_begin(frame));
    for (size_t layer = 0, index = 0; !spw_program_describe_step(program, layer, &step); layer++) {
        check(spw_step_begin(frame, SPW_FOREVER)); /* the next layer is read meanwhile */
        for (size_t i = 0; i < step.read_count; i++)
            compare(weights, index++, spw_tensor_data(frame, step.reads[i]));
        check(spw_step_end(frame));
    }
    check(spw_frame_end(frame, SPW_FOREVER));
}

int main(int argc, char **argv)
{
    char own_model[] = "/var/tmp/spillway-model-XXXXXX", host_size[32];
    struct spw_weight_info info = {.struct_size = sizeof info};
    uint64_t largest_bytes = 0;
    size_t count = 0;
    spw_weights *weights;
    spw_program *program;
    spw_options *options;
    spw_manager *manager;
    spw_frame *frame;

    if (argc < 2)
        write_model(own_model);
    check(spw_weights_open(argc < 2 ? own_model : argv[1], &weights));
    check(spw_program_create(&program));
    while (!spw_weights_describe(weights, count, &info)) {
        uint64_t size_bytes = add_layer(program, weights, &count);

        largest_bytes = size_bytes > largest_bytes ? size_bytes : largest_bytes;
    }

    snprintf(host_size, sizeof host_size, "%" PRIu64 "M", (2 * largest_bytes >> 20) + 1);
    check(spw_options_create(&options));
    check(spw_options_set(options, "device.kind", "none"));
    check(spw_options_set(options, "host.size", host_size));
    check(spw_manager_open(options, &manager)); /* with no disk.path: the files are the homes */
    check(spw_program_plan(program, manager, NULL));
    if (argc < 2)
        unlink(own_model); /* the program has it open now */

    check(spw_frame_open(program, NULL, &frame));
    iterate(program, frame, weights);
    iterate(program, frame, weights);
    printf("%zu tensors passed twice through %s of memory, all intact.\n", count, host_size);

    spw_frame_close(frame);
    spw_program_destroy(program);
    spw_manager_close(manager);
    spw_options_destroy(options);
    spw_weights_close(weights);
    return 0;
}
