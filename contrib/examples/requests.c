/* Serves requests of changing length on several threads, with a plan that the program learns. */
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <spillway.h>

enum { THREADS = 4, REQUESTS = 200, LAYERS = 6, MOST_TOKENS = 20000 };

static const uint32_t bias = 7;

static void check(int status)
{
    if (status) {
        fprintf(stderr, "requests: %s\n", spw_last_error());
        exit(1);
    }
}

static struct spw_operand operand(const char *key, uint32_t kind, uint32_t access, uint64_t count,
                                  const uint32_t *contents)
{
    return (struct spw_operand){.struct_size = sizeof(struct spw_operand),
                                .key = key,
                                .size_bytes = count * sizeof(uint32_t),
                                .kind = kind,
                                .access = access,
                                .contents = contents};
}

/* Each layer adds the bias to the result of the one before, which it then releases. */
static spw_output *infer(spw_frame *frame, const uint32_t *tokens, uint64_t count)
{
    struct spw_operand from =
        operand("tokens", SPW_TENSOR_INPUT, SPW_ACCESS_READ | SPW_ACCESS_RELEASE, count, tokens);
    spw_tensor result = 0;
    spw_output *output;

    check(spw_frame_begin(frame));
    for (int layer = 1; layer <= LAYERS; layer++) {
        const char *key = layer == LAYERS ? "result" : layer % 2 ? "odd" : "even";
        struct spw_operand step[] = {
            from,
            operand("bias", SPW_TENSOR_CONST, SPW_ACCESS_READ, 1, &bias),
            operand(key, layer == LAYERS ? SPW_TENSOR_OUTPUT : SPW_TENSOR_TEMP, SPW_ACCESS_WRITE,
                    count, NULL),
        };

        check(spw_step_use(frame, step, 3, SPW_FOREVER));
        for (uint64_t i = 0; i < count; i++)
            ((uint32_t *)step[2].data)[i] =
                ((uint32_t *)step[0].data)[i] + *(uint32_t *)step[1].data;
        check(spw_step_end(frame));
        from = operand(key, SPW_TENSOR_TEMP, SPW_ACCESS_READ | SPW_ACCESS_RELEASE, count, NULL);
        result = step[2].tensor;
    }
    check(spw_frame_end(frame, SPW_FOREVER));
    check(spw_output_hold(frame, result, SPW_FOREVER, &output));
    return output;
}

static void *serve(void *program)
{
    static _Thread_local uint32_t tokens[MOST_TOKENS];
    spw_frame *frame;

    check(spw_frame_open(program, NULL, &frame));
    for (uint32_t request = 1; request <= REQUESTS; request++) {
        uint64_t count = 1 + request * 7919 % MOST_TOKENS;
        struct spw_output_info info = {.struct_size = sizeof info};

        tokens[count - 1] = request;
        spw_output *output = infer(frame, tokens, count);
        check(spw_output_describe(output, &info));
        if (((uint32_t *)info.data)[count - 1] != request + LAYERS * bias) {
            fprintf(stderr, "requests: number %" PRIu32 " has a wrong result\n", request);
            exit(1);
        }
        spw_output_release(output, NULL);
    }
    spw_frame_close(frame);
    return NULL;
}

int main(void)
{
    spw_options *options;
    spw_manager *manager;
    spw_pool *pool;
    spw_program *program;
    spw_stats *stats;
    pthread_t threads[THREADS];
    const char *name, *value;

    check(spw_options_create(&options));
    check(spw_options_set(options, "device.kind", "none"));
    check(spw_options_set(options, "host.size", "16M"));
    check(spw_manager_open(options, &manager));
    check(spw_pool_open(manager, SPW_TIER_HOST, NULL, &pool));
    check(spw_program_create(&program));
    check(spw_program_learn(program, pool, NULL));

    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, serve, program))
            return 1;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);

    check(spw_program_stats(program, &stats));
    for (size_t i = 0; spw_stats_name(stats, i, &name) == 0; i++) {
        check(spw_stats_text(stats, name, &value));
        printf("%-28s %s\n", name, value);
    }
    spw_stats_destroy(stats);
    spw_program_destroy(program);
    check(spw_pool_close(pool));
    spw_manager_close(manager);
    spw_options_destroy(options);
    return 0;
}
