#include "support/random_program.h"

#include <stdio.h>

enum { MAX_TENSORS = 24, MAX_STEPS = 30, MAX_USES = 6 };

struct tensor {
    spw_tensor handle;
    enum spw_tensor_kind kind;
    bool readable;
};

static uint64_t random_size(uint64_t *seed, uint64_t max_bytes)
{
    switch (random_below(seed, 8)) {
    case 0:
        return random_below(seed, 3) * random_below(seed, 200);
    case 1:
        return spw_round_up(random_below(seed, max_bytes), 4096) + random_below(seed, 2);
    default:
        return random_below(seed, max_bytes);
    }
}

static struct tensor add_tensor(spw_program *program, size_t index, uint64_t *seed,
                                uint64_t max_bytes)
{
    enum spw_tensor_kind kind =
        random_below(seed, 3) ? random_below(seed, SPW_TENSOR_STATE + 1) : SPW_TENSOR_TEMP;
    struct tensor tensor = {.kind = kind,
                            .readable = kind != SPW_TENSOR_TEMP && kind != SPW_TENSOR_OUTPUT};
    char name[32];
    struct spw_tensor_info info = {.struct_size = sizeof info, .name = name, .kind = kind};

    info.size_bytes = random_size(seed, max_bytes);
    info.alignment_bytes = random_below(seed, 40) ? 0 : 1u << random_below(seed, 13);
    snprintf(name, sizeof name, "t%zu", index);
    assert_ok(spw_program_add_tensor(program, &info, &tensor.handle));
    return tensor;
}

static void add_step(spw_program *program, struct tensor *tensors, size_t count, uint64_t *seed)
{
    spw_tensor reads[MAX_USES], writes[MAX_USES];
    struct spw_step_info info = {sizeof info, "step", .reads = reads, .writes = writes};
    bool used[MAX_TENSORS] = {false};

    info.duration_ns = random_below(seed, 2) * random_below(seed, 50000);
    for (uint64_t left = random_below(seed, MAX_USES + 1); left; left--) {
        size_t index = random_below(seed, count);
        struct tensor *tensor = &tensors[index];
        bool writes_it =
            tensor->kind != SPW_TENSOR_CONST && (!tensor->readable || !random_below(seed, 3));

        if (used[index])
            continue;
        used[index] = true;
        if (tensor->readable && (!writes_it || random_below(seed, 2)))
            reads[info.read_count++] = tensor->handle;
        if (writes_it)
            writes[info.write_count++] = tensor->handle;
        tensor->readable = true;
    }
    assert_ok(spw_program_add_step(program, &info));
}

spw_program *random_program(uint64_t seed, uint64_t max_tensor_bytes)
{
    struct tensor tensors[MAX_TENSORS] = {0};
    size_t tensor_count = 1 + random_below(&seed, MAX_TENSORS);
    spw_program *program;

    assert_ok(spw_program_create(&program));
    for (size_t i = 0; i < tensor_count; i++)
        tensors[i] = add_tensor(program, i, &seed, max_tensor_bytes);
    for (uint64_t left = 1 + random_below(&seed, MAX_STEPS); left; left--)
        add_step(program, tensors, tensor_count, &seed);
    return program;
}
