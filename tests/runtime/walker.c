#include "runtime/walker.h"

#include "runtime/program.h"
#include "runtime/replaying.h"
#include "support/random_program.h"

struct walked_tensor *walker_find(struct walker *walker, spw_tensor handle)
{
    size_t index;

    assert_ok(spw_program_tensor_index(walker->program, handle, &index));
    return &walker->tensors[index];
}

static void renew(struct walker *walker, struct walked_tensor *tensor)
{
    pattern_write(tensor->bytes, random_next(&walker->seed), 0, tensor->info.size_bytes);
}

void walker_write_state(struct walker *walker, const struct walked_tensor *tensor)
{
    assert_ok(spw_frame_write(walker->frame, tensor->handle, 0, tensor->bytes,
                              tensor->info.size_bytes, PATIENCE_NS));
}

static void load(struct walker *walker, size_t index)
{
    struct walked_tensor *tensor = &walker->tensors[index];

    tensor->info.struct_size = sizeof tensor->info;
    assert_ok(spw_program_describe_tensor(walker->program, index, &tensor->info, &tensor->handle));
    tensor->bytes = malloc(tensor->info.size_bytes + 1);
    renew(walker, tensor);
    if (tensor->info.kind == SPW_TENSOR_INPUT)
        tensor->input = worker_take_memory(&walker->worker, tensor->info.size_bytes + 1);
    if (walker->program->graph.tensors.items[index].lender != SPW_LENDER_NONE)
        assert_ok(spw_frame_read(walker->frame, tensor->handle, 0, tensor->bytes,
                                 tensor->info.size_bytes, PATIENCE_NS));
    else if (tensor->info.kind == SPW_TENSOR_STATE)
        walker_write_state(walker, tensor);
    else if (tensor->info.kind == SPW_TENSOR_CONST)
        assert_ok(spw_program_load(walker->program, tensor->handle, 0, tensor->bytes,
                                   tensor->info.size_bytes, PATIENCE_NS));
}

struct walker walker_open(spw_program *program, bool is_on_gpu)
{
    struct walker walker = {program, .worker = worker_open(is_on_gpu),
                            .tensor_count = program_number(program, "program.tensors"),
                            .step_count = program_number(program, "program.steps")};

    walker.tensors = calloc(walker.tensor_count, sizeof *walker.tensors);
    assert_ok(spw_frame_open(program, walker.worker.stream, &walker.frame));
    for (size_t i = 0; i < walker.tensor_count; i++)
        load(&walker, i);
    return walker;
}

struct walker walker_open_random(uint64_t seed, const char *kind, const char *settings)
{
    spw_program *program = random_program(seed, 100000);
    bool has_device = strcmp(kind, "none") != 0;
    spw_manager *manager =
        open_manager("device.kind=%s disk.path=. disk.chunk_size=64K disk.queue_depth=2 "
                     "host.size=%s",
                     kind, has_device && seed % 3 ? "128K" : "4M");

    plan_tightly(program, manager, settings,
                 has_device ? "program.device_size" : "program.host_size",
                 seed % 2 * random_below(&seed, 300000));
    spw_manager_close(manager);
    return walker_open(program, !strcmp(kind, "cuda"));
}

void walker_close(struct walker *walker)
{
    spw_frame_close(walker->frame);
    spw_program_destroy(walker->program);
    for (size_t i = 0; i < walker->tensor_count; i++) {
        if (walker->tensors[i].input)
            worker_give_memory(&walker->worker, walker->tensors[i].input);
        free(walker->tensors[i].bytes);
    }
    free(walker->tensors);
    worker_close(&walker->worker);
    assert_int_equal(wrong_reads, 0);
}

void walker_begin(struct walker *walker)
{
    for (size_t i = 0; i < walker->tensor_count; i++) {
        struct walked_tensor *tensor = &walker->tensors[i];

        tensor->is_used = false;
        if (!tensor->input)
            continue;
        renew(walker, tensor);
        memcpy(tensor->input, tensor->bytes, tensor->info.size_bytes);
        assert_ok(spw_frame_set_input(walker->frame, tensor->handle, tensor->input));
    }
    walker->steps_run = 0;
    assert_ok(spw_frame_begin(walker->frame));
}

static char *locate(struct walker *walker, const struct walked_tensor *tensor)
{
    char *data = spw_tensor_data(walker->frame, tensor->handle);
    uint64_t offset, size_bytes = tensor->info.size_bytes;
    spw_tensor found;

    if (size_bytes) {
        assert_ok(spw_tensor_find(walker->frame, data + size_bytes - 1, &found, &offset));
        assert_int_equal(found, tensor->handle);
        assert_int_equal(offset, size_bytes - 1);
    }
    return data;
}

void walker_compute(struct walker *walker)
{
    struct spw_step_info step = {.struct_size = sizeof step};

    assert_ok(spw_program_describe_step(walker->program, walker->steps_run, &step));
    for (size_t i = 0; i < step.read_count + step.write_count; i++) {
        bool reads = i < step.read_count;
        struct walked_tensor *tensor =
            walker_find(walker, reads ? step.reads[i] : step.writes[i - step.read_count]);
        bool is_born = !reads && !tensor->is_used && tensor->info.kind != SPW_TENSOR_STATE;
        uint64_t size_bytes = tensor->info.size_bytes;
        char *data = locate(walker, tensor);

        tensor->is_used = true;
        if (is_born)
            memset(tensor->bytes, 0, size_bytes);
        if (reads || (is_born && walker->expects_zeros))
            assert_ok(worker_check(&walker->worker, data, tensor->bytes, size_bytes));
        if (reads)
            continue;
        renew(walker, tensor);
        assert_ok(worker_write(&walker->worker, data, tensor->bytes, size_bytes));
    }
}

void walker_run_steps(struct walker *walker, size_t count)
{
    for (; count--; walker->steps_run++) {
        assert_ok(spw_step_begin(walker->frame, PATIENCE_NS));
        walker_compute(walker);
        assert_ok(spw_step_end(walker->frame));
    }
}

void walker_iterate(struct walker *walker)
{
    walker_begin(walker);
    walker_run_steps(walker, walker->step_count);
    assert_ok(spw_frame_end(walker->frame, PATIENCE_NS));
}

int walker_read_back(struct walker *walker, const struct walked_tensor *tensor)
{
    uint64_t size_bytes = tensor->info.size_bytes;
    char *found = malloc(size_bytes + 1);
    int status = spw_frame_read(walker->frame, tensor->handle, 0, found, size_bytes, PATIENCE_NS);
    bool is_wrong = !status && memcmp(found, tensor->bytes, size_bytes) != 0;

    free(found);
    if (is_wrong)
        fail_now("'%s' was read back wrong after %zu steps", tensor->info.name, walker->steps_run);
    return status;
}
