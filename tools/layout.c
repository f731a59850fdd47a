/* spillway layout: finds offsets for the buffers of a CSV file or a trace. */
#include <stdlib.h>

#include "base/error.h"
#include "command.h"
#include "format/layout_input.h"
#include "format/layout_writer.h"
#include "layout/picture.h"
#include "layout/report.h"
#include "output.h"

struct job {
    struct request request;
    struct output csv, svg;
    struct spw_buffer_list list;
    struct solution solution;
};

static bool takes_standard_output(const struct job *job)
{
    return job->csv.kind == OUTPUT_STANDARD || job->svg.kind == OUTPUT_STANDARD;
}

static int check_destinations(const struct job *job)
{
    if (outputs_collide(&job->csv, &job->svg))
        return spw_fail(-EINVAL, "--output and --svg name the same file");
    if (job->request.wants_json && takes_standard_output(job))
        return spw_fail(-EINVAL, "--json needs standard output to itself; give --%s a file",
                        job->csv.kind == OUTPUT_STANDARD ? "output" : "svg");
    if (output_overwrites(&job->svg, job->request.input_path))
        return spw_fail(-EINVAL, "--svg names the input, which the picture would replace");
    if (output_overwrites(&job->csv, job->request.input_path))
        return spw_fail(-EINVAL, "--output names the input, which the layout would replace");
    return 0;
}

static int write_csv(FILE *stream, const void *context)
{
    const struct solution *solution = context;

    spw_layout_write_csv(stream, solution->list, solution->offsets_bytes);
    return 0;
}

static int write_svg(FILE *stream, const void *solution)
{
    return picture_write(stream, solution);
}

/* The report comes last, so that it never says "ok" of a file that could not be written. */
static int deliver(const struct job *job)
{
    const struct solution *solution = &job->solution;
    int status = solution->verdict == VERDICT_OK ? output_write(&job->csv, write_csv, solution) : 0;

    if (!status)
        status = output_write(&job->svg, write_svg, solution);
    if (!status && job->request.wants_json)
        status = solution_print_json(solution);
    else if (!status)
        solution_print_text(takes_standard_output(job) ? stderr : stdout, solution);
    if (status || solution->verdict == VERDICT_OK)
        return status;
    fflush(stdout); /* the report goes before the error where both share a pipe */
    return solution_check_capacity(solution);
}

static int run_job(struct job *job)
{
    if (output_prepare(&job->csv, job->request.csv_path) ||
        output_prepare(&job->svg, job->request.svg_path))
        return command_fail(EXIT_FAILED);

    int status = check_destinations(job);
    if (!status)
        status = spw_layout_read_input(job->request.input_path, job->request.least_alignment_bytes,
                                       (struct spw_notices){.log = command_notice}, &job->list);
    if (status)
        return command_fail(status == -ENOMEM ? EXIT_FAILED : EXIT_BAD_INPUT);

    job->solution = (struct solution){.request = &job->request, .list = &job->list};
    return solution_find(&job->solution) || deliver(job) ? command_fail(EXIT_FAILED) : EXIT_OK;
}

int command_layout(int argc, char **argv)
{
    struct job job = {0};

    if (request_parse(argc, argv, &job.request))
        return command_fail(EXIT_BAD_INPUT);
    int exit_status = job.request.is_answered ? EXIT_OK : run_job(&job);
    free(job.solution.offsets_bytes);
    spw_buffer_list_free(&job.list);
    return exit_status;
}
