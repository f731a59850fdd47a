#include "learn/stage.h"

#include <stdio.h>

#if SPW_WITH_CUDA
#include "fake_cuda/fake_cuda.h"
#endif

void plug_in_gpu(uint64_t seed, uint64_t max_delay_us)
{
#if SPW_WITH_CUDA
    assert_int_equal(fake_cuda_leaks(), 0);
    fake_cuda_reset(&(struct fake_cuda_machine){.max_delay_us = max_delay_us, .seed = seed});
#else
    skip();
#endif
}

struct stage stage_open(enum site site, const char *format, ...)
{
    static const char *const tiers[] = {"device.kind=none host.size=8M",
                                        "device.kind=emulated device.size=8M host.size=0",
                                        "device.kind=cuda device.size=8M host.size=0"};
    struct stage stage = {.site = site};
    spw_program *program;
    char *settings;
    va_list arguments;

    va_start(arguments, format);
    assert_true(vasprintf(&settings, format, arguments) >= 0);
    va_end(arguments);
    wrong_reads = 0;
    stage.manager = open_manager("%s pool.redzone=0 %s", tiers[site], settings);
    free(settings);
    assert_ok(spw_pool_open(stage.manager, site == ON_HOST ? SPW_TIER_HOST : SPW_TIER_DEVICE, NULL,
                            &stage.pool));
    assert_ok(spw_program_create(&program));
    stage_replace_program(&stage, program);
    return stage;
}

void stage_replace_program(struct stage *stage, spw_program *program)
{
    spw_program_destroy(stage->program);
    stage->program = program;
    assert_ok(spw_program_learn(program, stage->pool, NULL));
}

void stage_close(struct stage *stage)
{
    spw_program_destroy(stage->program);
#if SPW_WITH_CUDA
    if (!strcmp(manager_text(stage->manager, "device.kind"), "cuda"))
        cudaStreamSynchronize(NULL);
#endif
    /* On a stream, the last owner of a block leaves it only once the pool has looked again. */
    spw_pool_trim(stage->pool);
    assert_int_equal(pool_statistic(stage, "pool.blocks"), 0);
    assert_ok(spw_pool_close(stage->pool));
    spw_manager_close(stage->manager);
    assert_int_equal(wrong_reads, 0);
}

uint64_t settled_number(const struct stage *stage, const char *name)
{
    assert_ok(spw_program_await_plan(stage->program, PATIENCE_NS));
    return program_number(stage->program, name);
}

uint64_t pool_statistic(const struct stage *stage, const char *name)
{
    spw_stats *stats;
    uint64_t number;

    assert_ok(spw_pool_stats(stage->pool, &stats));
    int status = spw_stats_number(stats, name, &number);
    spw_stats_destroy(stats);
    assert_ok(status);
    return number;
}
