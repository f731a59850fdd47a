#include "tune/gain.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"

static int compare_reals(const void *a, const void *b)
{
    double first = *(const double *)a, second = *(const double *)b;

    return (first > second) - (first < second);
}

double median_of(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare_reals);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/*
 * A t-test on the mean without the highest and lowest fifth (Tukey and McLaughlin, 1963), so that a
 * drive's hiccup neither makes a gain nor hides one.
 */
struct gain gain_estimate(double *log_ratios, size_t count)
{
    /* Student's t at 99%, one-sided, from one degree of freedom on. */
    static const double critical[] = {31.82, 6.965, 4.541, 3.747, 3.365, 3.143, 2.998, 2.896,
                                      2.821, 2.764, 2.718, 2.681, 2.650, 2.624, 2.602};
    size_t cut = count / 5, kept = count - 2 * cut;
    double kept_sum = 0, sum = 0, squares = 0;

    qsort(log_ratios, count, sizeof *log_ratios, compare_reals);
    for (size_t i = 0; i < count; i++) {
        size_t nearest_kept = spw_min(spw_max(i, cut), count - 1 - cut);

        kept_sum += nearest_kept == i ? log_ratios[i] : 0;
        sum += log_ratios[nearest_kept];
        squares += log_ratios[nearest_kept] * log_ratios[nearest_kept];
    }
    double mean = kept_sum / (double)kept;
    double error = sqrt(fmax(squares - sum * sum / (double)count, 0) / (double)(kept * (kept - 1)));
    double margin = critical[spw_min(spw_excess(kept, 2), SPW_COUNT(critical) - 1)] * error;
    return (struct gain){expm1(mean), expm1(mean - margin)};
}
