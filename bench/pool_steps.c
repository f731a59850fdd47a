/* Replayed steps with three resident tensors, beside mimalloc's malloc() and free() of three. */
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "pool.h"

enum { STEPS = 256, OPERANDS = 3, KEY_BYTES = 24 };

enum shape {
    CHAIN,  /* reads a weight, reads and releases the last step's temp, and writes a new one */
    SCRATCH /* three temps are born and released */
};

enum way { BY_MALLOC, DECLARED, BY_HANDLE, BY_KEY, WAY_COUNT };

struct model {
    const struct peer *peer;
    enum shape shape;
    uint64_t size_bytes; /* of every tensor */
    uint64_t iteration_count;
    void *weight_contents;
    spw_program *program, *declared;
    char keys[STEPS][OPERANDS][KEY_BYTES];
    spw_tensor handles[STEPS][OPERANDS], declared_handles[STEPS][OPERANDS];
};

/* From step to step only the operands' names change, as they would in a loop over layers. */
struct worker {
    const struct model *model;
    spw_frame *frame;
    struct spw_operand operands[OPERANDS];
};

static void *open_frame(const void *subject, unsigned thread)
{
    const struct model *model = subject;
    struct worker *worker = allocate_apart(sizeof *worker);
    struct spw_operand *operands = worker->operands;

    (void)thread;
    worker->model = model;
    require(spw_frame_open(model->program, NULL, &worker->frame));
    for (size_t i = 0; i < OPERANDS; i++)
        operands[i] = (struct spw_operand){.struct_size = sizeof *operands,
                                           .size_bytes = model->size_bytes,
                                           .kind = SPW_TENSOR_TEMP,
                                           .access = SPW_ACCESS_WRITE | SPW_ACCESS_RELEASE};
    if (model->shape == CHAIN) {
        operands[0].kind = SPW_TENSOR_CONST;
        operands[0].access = SPW_ACCESS_READ;
        operands[0].contents = model->weight_contents;
        operands[2].access = SPW_ACCESS_WRITE;
    }
    return worker;
}

static void *open_declared_frame(const void *subject, unsigned thread)
{
    struct worker *worker = allocate_apart(sizeof *worker);

    (void)thread;
    worker->model = subject;
    require(spw_frame_open(worker->model->declared, NULL, &worker->frame));
    return worker;
}

static void close_frame(void *prepared)
{
    struct worker *worker = prepared;

    spw_frame_close(worker->frame);
    free(worker);
}

static inline void run_step(struct worker *worker, size_t step, enum way way)
{
    const struct model *model = worker->model;
    struct spw_operand *operands = worker->operands;

    for (size_t i = 0; i < OPERANDS; i++) {
        if (way == BY_KEY)
            operands[i].key = model->keys[step][i];
        else
            operands[i].tensor = model->handles[step][i];
    }
    /* A chain's first step has no temp to read, so it writes that one too. */
    operands[1].access =
        SPW_ACCESS_RELEASE | (model->shape == CHAIN && step ? SPW_ACCESS_READ : SPW_ACCESS_WRITE);
    require(spw_step_use(worker->frame, operands, OPERANDS, SPW_FOREVER));
    require(spw_step_end(worker->frame));
}

static inline void run_declared_step(struct worker *worker, size_t step)
{
    require(spw_step_begin(worker->frame, SPW_FOREVER));
    for (size_t i = 0; i < OPERANDS; i++)
        if (!spw_tensor_data(worker->frame, worker->model->declared_handles[step][i]))
            give_up("%s", spw_last_error());
    require(spw_step_end(worker->frame));
}

static inline void run_iterations(struct worker *worker, enum way way)
{
    for (uint64_t left = worker->model->iteration_count; left; left--) {
        require(spw_frame_begin(worker->frame));
        for (size_t step = 0; step < STEPS; step++) {
            if (way == DECLARED)
                run_declared_step(worker, step);
            else
                run_step(worker, step, way);
        }
        require(spw_frame_end(worker->frame, SPW_FOREVER));
    }
}

static void run_declared(void *worker)
{
    run_iterations(worker, DECLARED);
}

static void run_by_handle(void *worker)
{
    run_iterations(worker, BY_HANDLE);
}

static void run_by_key(void *worker)
{
    run_iterations(worker, BY_KEY);
}

static void run_by_malloc(void *prepared)
{
    const struct model *model = ((struct worker *)prepared)->model;
    const struct peer peer = *model->peer;
    void *blocks[OPERANDS];

    for (uint64_t left = model->iteration_count * STEPS; left; left--) {
        for (size_t i = 0; i < OPERANDS; i++) {
            blocks[i] = peer.malloc(model->size_bytes);
            if (!blocks[i])
                give_up("%s is out of memory", model->peer->name);
        }
        for (size_t i = 0; i < OPERANDS; i++)
            peer.free(blocks[i]);
    }
}

static void name_tensors(struct model *model)
{
    static const char *const roles[][OPERANDS] = {
        [CHAIN] = {"weight", "hidden", "hidden"}, [SCRATCH] = {"query", "key", "value"}};

    for (unsigned step = 0; step < STEPS; step++)
        for (size_t i = 0; i < OPERANDS; i++)
            snprintf(model->keys[step][i], KEY_BYTES, "layers.%u.%s",
                     step + (model->shape == CHAIN && i == 2), roles[model->shape][i]);
}

static void record_iteration(struct model *model)
{
    struct worker *worker = open_frame(model, 0);

    require(spw_frame_begin(worker->frame));
    for (size_t step = 0; step < STEPS; step++) {
        run_step(worker, step, BY_KEY);
        for (size_t i = 0; i < OPERANDS; i++)
            model->handles[step][i] = worker->operands[i].tensor;
    }
    require(spw_frame_end(worker->frame, SPW_FOREVER));
    close_frame(worker);
}

static void declare_step(struct model *model, size_t step)
{
    spw_tensor *handles = model->declared_handles[step];
    size_t read_count = model->shape == SCRATCH ? 0 : step ? 2 : 1;
    struct spw_step_info info = {sizeof info,
                                 "step",
                                 .reads = handles,
                                 .read_count = read_count,
                                 .writes = handles + read_count,
                                 .write_count = OPERANDS - read_count};

    for (size_t i = 0; i < OPERANDS; i++) {
        struct spw_tensor_info tensor = {sizeof tensor, model->keys[step][i], model->size_bytes,
                                         .kind =
                                             i < read_count ? SPW_TENSOR_CONST : SPW_TENSOR_TEMP};

        if (i == 1 && read_count == 2)
            handles[i] = model->declared_handles[step - 1][2];
        else
            require(spw_program_add_tensor(model->declared, &tensor, &handles[i]));
    }
    require(spw_program_add_step(model->declared, &info));
}

static void declare(struct model *model, spw_manager *manager)
{
    require(spw_program_create(&model->declared));
    for (size_t step = 0; step < STEPS; step++)
        declare_step(model, step);
    require(spw_program_plan(model->declared, manager, NULL));
    for (size_t step = 0; model->shape == CHAIN && step < STEPS; step++)
        require(spw_program_load(model->declared, model->declared_handles[step][0], 0, NULL,
                                 model->size_bytes, SPW_FOREVER));
}

static struct model *make_model(const struct bench *bench, enum shape shape, uint64_t size_bytes)
{
    struct model *model = allocate_apart(sizeof *model);

    model->peer = &bench->peers[MIMALLOC];
    model->shape = shape;
    model->size_bytes = size_bytes;
    model->iteration_count = bench->operation_count / 8 / STEPS;
    model->weight_contents = allocate_apart(size_bytes);
    name_tensors(model);
    declare(model, bench->manager);
    require(spw_program_create(&model->program));
    require(spw_program_learn(model->program, bench->pool, NULL));
    record_iteration(model);
    require(spw_program_await_plan(model->program, SPW_FOREVER));
    return model;
}

static void destroy_model(struct model *model)
{
    spw_program_destroy(model->program);
    spw_program_destroy(model->declared);
    free(model->weight_contents);
    free(model);
}

static struct trial trial_of(const struct model *model, size_t way, unsigned thread_count)
{
    static const struct work works[WAY_COUNT] = {
        [BY_MALLOC] = {open_frame, run_by_malloc, close_frame},
        [DECLARED] = {open_declared_frame, run_declared, close_frame},
        [BY_HANDLE] = {open_frame, run_by_handle, close_frame},
        [BY_KEY] = {open_frame, run_by_key, close_frame},
    };

    return (struct trial){.work = &works[way],
                          .subject = model,
                          .thread_count = thread_count,
                          .operation_count = model->iteration_count * STEPS};
}

static void compare_sizes(const struct bench *bench, enum shape shape, const char *title)
{
    static const struct {
        const char *text;
        uint64_t bytes;
    } sizes[] = {
        {"256 B", 256}, {"4 KiB", 4 * SPW_KIB}, {"64 KiB", 64 * SPW_KIB}, {"1 MiB", SPW_MIB}};

    print_head(title, "| Each tensor | mimalloc, ns | Declared, ns | mimalloc's over it "
                      "| By handle, ns | mimalloc's over it | By key, ns | mimalloc's over it |");
    for (size_t i = 0; i < SPW_COUNT(sizes); i++) {
        struct model *model = make_model(bench, shape, sizes[i].bytes);
        struct trial trials[WAY_COUNT];

        for (size_t way = 0; way < WAY_COUNT; way++)
            trials[way] = trial_of(model, way, 1);
        trials_run(trials, WAY_COUNT, bench->round_count);

        printf("| %s |", sizes[i].text);
        print_time(&trials[BY_MALLOC]);
        for (size_t way = DECLARED; way < WAY_COUNT; way++) {
            print_time(&trials[way]);
            print_ratio(&trials[BY_MALLOC], &trials[way]);
        }
        putchar('\n');
        destroy_model(model);
    }
}

static void compare_threads(const struct bench *bench)
{
    static const char *const names[WAY_COUNT] = {"mimalloc", "Declared", "By handle", "By key"};
    struct model *model = make_model(bench, CHAIN, 4 * SPW_KIB);
    struct trial trials[WAY_COUNT * MAX_THREADS];

    for (unsigned i = 0; i < SPW_COUNT(trials); i++)
        trials[i] = trial_of(model, i / MAX_THREADS, 1 + i % MAX_THREADS);
    trials_run(trials, SPW_COUNT(trials), bench->round_count);

    print_head("A step with a weight and two temps of 4 KiB, in a frame for each thread",
               SCALING_COLUMNS);
    for (size_t way = 0; way < WAY_COUNT; way++)
        print_scaling(names[way], &trials[way * MAX_THREADS]);
    destroy_model(model);
}

void bench_steps(const struct bench *bench)
{
    compare_sizes(bench, CHAIN, "A step that reads a weight and a temp, and writes a new temp");
    compare_sizes(bench, SCRATCH, "A step in which three temps are born and released");
    compare_threads(bench);
}
