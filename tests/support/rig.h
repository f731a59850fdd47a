/* Managers and programs for tests, made through the public API. */
#ifndef TESTS_SUPPORT_RIG_H
#define TESTS_SUPPORT_RIG_H

#include "support/test.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED 1
#elif defined(__has_feature)
#define SANITIZED (__has_feature(address_sanitizer) || __has_feature(thread_sanitizer))
#else
#define SANITIZED 0
#endif

/* A timeout that only a hang would miss. */
#define PATIENCE_NS (60 * SPW_NS_PER_S)

/* Where tests put spill files: SPILLWAY_TEST_DIR, or /var/tmp. */
const char *test_directory(void);

/* Skips the test where a sandbox denies io_uring. */
void require_engine(const char *engine);

/*
 * Settings are "key=value key=value". A disk.path of "." stands for test_directory(). Unless it is
 * given, program.drift is 0, so that timing changes no plan.
 */
spw_options *make_options(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Both take settings as above. */
int try_open_manager(const char *settings, spw_manager **manager);
spw_manager *open_manager(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* From the lines of a trace that follow its header. */
spw_program *make_program(const char *lines);

spw_tensor tensor_named(spw_program *program, const char *name);

uint64_t manager_number(spw_manager *manager, const char *name);
uint64_t program_number(spw_program *program, const char *name);
uint64_t pool_number_of(spw_pool *pool, const char *name);

/* "" if there is no such statistic. Valid until the next call. */
const char *manager_text(spw_manager *manager, const char *name);

/* The number of bytes in "the smallest ... that would do is N bytes". */
uint64_t smallest_size_in(const char *message);

#endif
