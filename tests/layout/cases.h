/* Layout problems for tests, and a model that judges them one byte and moment at a time. */
#ifndef TESTS_LAYOUT_CASES_H
#define TESTS_LAYOUT_CASES_H

#include "support/test.h"

enum { MAX_CASE_BUFFERS = 6000, MAX_CASE_GAPS = 2 };

struct layout_case {
    size_t count;
    struct spw_layout_buffer buffers[MAX_CASE_BUFFERS];
    struct spw_layout_gap gaps[MAX_CASE_BUFFERS][MAX_CASE_GAPS];
    uint64_t offsets[MAX_CASE_BUFFERS];
};

enum feature {
    WITH_ALIGNMENTS = 1,
    WITH_ONE_ALIGNMENT = 2,
    WITH_FIXED = 4,
    WITH_GAPS = 8,
    WITH_WINDOWS = 16,
    WITH_HINTS = 32,
    WITH_ANY = 64, /* one more than all of them */
};

struct spw_layout_buffer *case_add(struct layout_case *problem, int64_t lower, int64_t upper,
                                   uint64_t size_bytes);

/* Lifetimes lie in [0, times). Fixed buffers are apart. */
void case_draw(struct layout_case *problem, uint64_t *seed, size_t count, int64_t times,
               uint64_t most_bytes, unsigned features);

/*
 * Cuts a rectangle of this height into at least `count` buffers, partly as pinwheels, which no
 * straight cut divides. `offsets` is then a layout without a hole, and the features agree with it.
 */
void case_tile(struct layout_case *problem, uint64_t *seed, size_t count, uint64_t height_bytes,
               unsigned features);

/* Reads one of the shared problems, or skips the test. */
void case_read(struct layout_case *problem, const char *name);

spw_layout *case_declare(const struct layout_case *problem);

/* Solves into `offsets`, has the model check them, and returns the call's status. */
int case_solve(struct layout_case *problem, struct spw_layout_goal goal,
               struct spw_layout_result *result);

bool model_holds_nothing(const struct spw_layout_buffer *buffer);
bool model_overlap(const struct spw_layout_buffer *a, uint64_t a_offset,
                   const struct spw_layout_buffer *b, uint64_t b_offset);

/* Fails the test if `offsets` is no layout. */
uint64_t model_height(const struct layout_case *problem);

/* For problems from case_draw(). */
uint64_t model_peak(const struct layout_case *problem);
uint64_t model_lowest_height(struct layout_case *problem);

#endif
