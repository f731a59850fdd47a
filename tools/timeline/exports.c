#include "timeline/exports.h"

#include "base/error.h"
#include "timeline/csv.h"
#include "timeline/perfetto.h"
#include "timeline/picture.h"

const struct flag export_flags[EXPORTS] = {
    {"timeline", "FILE", .help = "Write every step and copy as CSV."},
    {"perfetto", "FILE", .help = "Write every step and copy as JSON for ui.perfetto.dev."},
    {"svg", "FILE", .help = "Draw the steps, the links and the tiers over time."},
    {"metrics", "FILE", .help = "Write the statistics at the end as Prometheus text."},
};

static int write_timeline(FILE *stream, const void *recording)
{
    timeline_write_csv(stream, recording);
    return 0;
}

static int write_perfetto(FILE *stream, const void *recording)
{
    return timeline_write_perfetto(stream, recording);
}

static int write_svg(FILE *stream, const void *recording)
{
    return timeline_write_svg(stream, recording);
}

int exports_prepare(struct exports *exports)
{
    int status = 0;

    for (int i = 0; !status && i < EXPORTS; i++)
        if (exports->paths[i] && exports->paths[i][0])
            status = output_prepare(&exports->outputs[i], exports->paths[i]);
    return status;
}

int exports_check(const struct exports *exports, const char *trace_path, bool wants_json)
{
    for (int i = 0; i < EXPORTS; i++) {
        const struct output *output = &exports->outputs[i];
        const char *flag = export_flags[i].name;

        if (exports->paths[i] && !exports->paths[i][0])
            return spw_fail(-EINVAL, "--%s needs the name of a file", flag);
        if (wants_json && output->kind == OUTPUT_STANDARD)
            return spw_fail(-EINVAL, "--json needs standard output to itself; give --%s a file",
                            flag);
        if (output_spare(output, flag, "trace", trace_path) ||
            output_spare(output, flag, "config", exports->config_path))
            return -EINVAL;
        for (int earlier = 0; earlier < i; earlier++)
            if (outputs_collide(&exports->outputs[earlier], output))
                return spw_fail(-EINVAL, "--%s and --%s name the same file",
                                export_flags[earlier].name, flag);
    }
    return 0;
}

bool exports_are_wanted(const struct exports *exports)
{
    bool is_wanted = false;

    for (int i = 0; i < RECORDED_EXPORTS; i++)
        is_wanted |= exports->paths[i] != NULL;
    return is_wanted;
}

FILE *exports_report_stream(const struct exports *exports)
{
    for (int i = 0; i < EXPORTS; i++)
        if (exports->outputs[i].kind == OUTPUT_STANDARD)
            return stderr;
    return stdout;
}

int exports_write(const struct exports *exports, const struct recording *recording)
{
    static spw_write_contents *const writers[] = {write_timeline, write_perfetto, write_svg};
    int status = 0;

    for (int i = 0; !status && i < RECORDED_EXPORTS; i++)
        status = output_write(&exports->outputs[i], writers[i], recording);
    return status;
}
