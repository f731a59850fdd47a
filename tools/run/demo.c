#include "run/demo.h"

#include <stdio.h>

#include "base/numbers.h"

enum {
    LAYERS = 14,
    WIDTH = 1536,
    MLP_WIDTH = 4096,
    KV_WIDTH = 128,
    VOCABULARY = 32000,
    BATCH = 8,
    CONTEXT = 256,
    VALUE_BYTES = 2,
};

/* Steps are given the time of a processor that gets through this many bytes of weights. */
#define WEIGHT_BYTES_PER_NS 4

/* After a failure it declares nothing more, so that only the end needs checking. */
struct builder {
    spw_program *program;
    int layer;
    int status;
};

static spw_tensor add_tensor(struct builder *builder, const char *name, enum spw_tensor_kind kind,
                             uint64_t rows, uint64_t columns)
{
    char full_name[64];
    struct spw_tensor_info info = {.struct_size = sizeof info,
                                   .name = full_name,
                                   .size_bytes = rows * columns * VALUE_BYTES,
                                   .kind = kind};
    spw_tensor tensor = 0;

    snprintf(full_name, sizeof full_name, "%d.%s.%s", builder->layer, name,
             kind == SPW_TENSOR_CONST ? "weight" : "values");
    if (!builder->status)
        builder->status = spw_program_add_tensor(builder->program, &info, &tensor);
    return tensor;
}

static void add_step(struct builder *builder, const char *name, struct spw_step_info info)
{
    char full_name[64];

    snprintf(full_name, sizeof full_name, "%d.%s", builder->layer, name);
    info.struct_size = sizeof info;
    info.name = full_name;
    if (!builder->status)
        builder->status = spw_program_add_step(builder->program, &info);
}

/* Multiplies by a weight matrix, and adds `residual` unless that is 0. */
static spw_tensor add_linear(struct builder *builder, const char *name, enum spw_tensor_kind kind,
                             spw_tensor input, spw_tensor residual, uint64_t rows, uint64_t columns)
{
    spw_tensor reads[] = {add_tensor(builder, name, SPW_TENSOR_CONST, rows, columns), input,
                          residual};
    spw_tensor result = add_tensor(builder, name, kind, BATCH, columns);

    add_step(
        builder, name,
        (struct spw_step_info){.duration_ns = rows * columns * VALUE_BYTES / WEIGHT_BYTES_PER_NS,
                               .reads = reads,
                               .read_count = residual ? 3 : 2,
                               .writes = &result,
                               .write_count = 1});
    return result;
}

static spw_tensor add_attention(struct builder *builder, spw_tensor queries)
{
    spw_tensor cache =
        add_tensor(builder, "kv_cache", SPW_TENSOR_STATE, BATCH * CONTEXT, 2 * KV_WIDTH);
    spw_tensor result = add_tensor(builder, "attention", SPW_TENSOR_TEMP, BATCH, WIDTH);
    spw_tensor reads[] = {queries, cache}, writes[] = {cache, result};

    add_step(builder, "attention",
             (struct spw_step_info){.duration_ns = 250 * SPW_NS_PER_US,
                                    .reads = reads,
                                    .read_count = SPW_COUNT(reads),
                                    .writes = writes,
                                    .write_count = SPW_COUNT(writes)});
    return result;
}

int demo_declare(spw_program *program)
{
    struct builder builder = {.program = program};
    spw_tensor hidden = add_tensor(&builder, "embeddings", SPW_TENSOR_INPUT, BATCH, WIDTH);

    for (; builder.layer < LAYERS; builder.layer++) {
        spw_tensor x =
            add_linear(&builder, "qkv", SPW_TENSOR_TEMP, hidden, 0, WIDTH, WIDTH + 2 * KV_WIDTH);

        x = add_attention(&builder, x);
        hidden = add_linear(&builder, "out", SPW_TENSOR_TEMP, x, hidden, WIDTH, WIDTH);
        x = add_linear(&builder, "gate_up", SPW_TENSOR_TEMP, hidden, 0, WIDTH, 2 * MLP_WIDTH);
        hidden = add_linear(&builder, "down", SPW_TENSOR_TEMP, x, hidden, MLP_WIDTH, WIDTH);
    }
    add_linear(&builder, "logits", SPW_TENSOR_OUTPUT, hidden, 0, WIDTH, VOCABULARY);
    return builder.status;
}
