/* A manager, a pool and a program that learns from it. */
#ifndef TESTS_LEARN_STAGE_H
#define TESTS_LEARN_STAGE_H

#include "learn/worker.h"
#include "support/rig.h"

enum site { ON_HOST, ON_EMULATED, ON_GPU };

struct stage {
    enum site site;
    spw_manager *manager;
    spw_pool *pool;
    spw_program *program;
};

/* Makes the fake GPU one whose work starts up to this late. Skips the test without the toolkit. */
void plug_in_gpu(uint64_t seed, uint64_t max_delay_us);

/* Settings are as for make_options(). The pool has 8 MiB and no redzones, unless they differ. */
struct stage stage_open(enum site site, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Destroys the program, and has this one learn in its place. */
void stage_replace_program(struct stage *stage, spw_program *program);

/* Fails the test if a block is left, or any kernel has read a wrong byte. */
void stage_close(struct stage *stage);

/* A statistic of the program, once the plan has caught up. */
uint64_t settled_number(const struct stage *stage, const char *name);
uint64_t pool_statistic(const struct stage *stage, const char *name);

#endif
