/* What paired, noisy measurements say of how much better one thing is than another. */
#ifndef TOOLS_TUNE_GAIN_H
#define TOOLS_TUNE_GAIN_H

#include <stddef.h>

enum { GAIN_LEAST_PAIRS = 3, GAIN_MOST_PAIRS = 24 };

/* Shares: 0.1 is 10% more. */
struct gain {
    double likely;
    double least; /* with a confidence of 99% */
};

/* From the logarithm of each pair's ratio, of at least GAIN_LEAST_PAIRS. Sorts them. */
struct gain gain_estimate(double *log_ratios, size_t count);

/* Sorts the values, of which there is at least one. */
double median_of(double *values, size_t count);

#endif
