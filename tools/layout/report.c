#include "layout/report.h"

#include <inttypes.h>

#include "base/choices.h"
#include "base/error.h"
#include "bytes_text.h"
#include "json.h"

#define LEAST_SHOWN_RATIO 1.0001

struct quality_text solution_quality(const struct solution *solution)
{
    const struct spw_layout_result *result = &solution->result;
    const char *proof = solution_is_optimal(solution) ? "proved optimal" : "not proved optimal";
    struct quality_text quality;

    if (result->height_bytes == result->lower_bound_bytes || !result->lower_bound_bytes) {
        snprintf(quality.text, sizeof quality.text, "at the lower bound, %s", proof);
        return quality;
    }
    double ratio = (double)result->height_bytes / (double)result->lower_bound_bytes;
    snprintf(quality.text, sizeof quality.text, "%s%.4f times the lower bound, %s",
             ratio < LEAST_SHOWN_RATIO ? "under " : "",
             ratio < LEAST_SHOWN_RATIO ? LEAST_SHOWN_RATIO : ratio, proof);
    return quality;
}

void solution_print_text(FILE *stream, const struct solution *solution)
{
    static const char *const verdicts[] = {"it fits", "proved impossible", "not met",
                                           "not met when interrupted"};
    const struct request *request = solution->request;
    const struct spw_layout_result *result = &solution->result;
    uint64_t alignment_bytes = solution->list->least_alignment_bytes;

    fprintf(stream, "Buffers      %zu", solution->list->buffers.count);
    if (alignment_bytes > 1)
        fprintf(stream, ", aligned to %s", BYTES(alignment_bytes));
    fprintf(stream, "\nHeight       %s: %s\n", BYTES(result->height_bytes),
            solution_quality(solution).text);
    fprintf(stream, "Lower bound  %s", BYTES(result->lower_bound_bytes));
    if (result->proved_bound_bytes > result->lower_bound_bytes)
        fprintf(stream, "; no layout is below %s", BYTES(result->proved_bound_bytes));
    if (request->has_capacity)
        fprintf(stream, "\nCapacity     %s: %s", BYTES(request->capacity_bytes),
                verdicts[solution->verdict]);
    fprintf(stream, "\nTime         %.3f s (%.3f s of CPU) by %s%s\n",
            (double)solution->wall_ns / 1e9, (double)solution->cpu_ns / 1e9,
            spw_layout_algorithm_names[request->goal.algorithm],
            solution->was_interrupted ? ", until it was interrupted" : "");
}

int solution_print_json(const struct solution *solution)
{
    static const char *const statuses[] = {"ok", "impossible", "not_found", "cancelled"};
    const struct request *request = solution->request;
    json_t *object = json_object();

    report_put(&object, "status", json_string(statuses[solution->verdict]));
    report_put(&object, "height", report_whole(solution->result.height_bytes));
    report_put(&object, "lower_bound", report_whole(solution->result.lower_bound_bytes));
    report_put(&object, "proved_bound", report_whole(solution->result.proved_bound_bytes));
    report_put(&object, "optimal", json_boolean(solution_is_optimal(solution)));
    report_put(&object, "capacity",
               request->has_capacity ? report_whole(request->capacity_bytes) : json_null());
    report_put(&object, "buffers", report_whole(solution->list->buffers.count));
    report_put(&object, "algorithm",
               json_string(spw_layout_algorithm_names[request->goal.algorithm]));
    report_put(&object, "threads", report_whole(request->goal.threads));
    report_put(&object, "interrupted", json_boolean(solution->was_interrupted));
    report_put(&object, "solve_s", report_seconds(solution->wall_ns));
    report_put(&object, "solve_cpu_s", report_seconds(solution->cpu_ns));
    report_put(&object, "work", report_whole(solution->result.work));
    return report_print_object(object);
}

static int fail_not_found(const struct solution *solution, const char *when, const char *remedy)
{
    return spw_fail(-ENOSPC,
                    "a layout within the capacity of %s was not found %s, though one may exist; "
                    "%s, or give --capacity %" PRIu64 " for the best so far",
                    BYTES(solution->request->capacity_bytes), when, remedy,
                    solution->result.height_bytes);
}

int solution_check_capacity(const struct solution *solution)
{
    const struct request *request = solution->request;
    const struct spw_layout_goal *goal = &request->goal;

    if (solution->verdict == VERDICT_OK)
        return 0;
    if (solution->verdict == VERDICT_IMPOSSIBLE)
        return spw_fail(-E2BIG,
                        "the capacity of %s is proved impossible, as every layout needs at least "
                        "%s; --capacity %" PRIu64 " is enough",
                        BYTES(request->capacity_bytes), BYTES(solution->result.proved_bound_bytes),
                        solution->result.height_bytes);
    if (solution->verdict == VERDICT_CANCELLED)
        return fail_not_found(solution, "before the interrupt", "let it search for longer");
    if (goal->algorithm != SPW_LAYOUT_AUTO)
        return fail_not_found(solution, "by this algorithm", "search with --algorithm auto");
    if (goal->work_limit && (!goal->time_limit_ns || solution->wall_ns < goal->time_limit_ns))
        return fail_not_found(solution, "within the work limit", "raise --work-limit");
    return fail_not_found(solution, "in time", "raise --time-limit");
}
