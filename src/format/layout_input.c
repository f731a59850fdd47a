#include "format/layout_input.h"

#include "base/error.h"
#include "base/text.h"

/* A pipe can be read only once, so this skips just what both readers would. */
static int tell_kind(struct spw_lines *lines, bool *is_trace)
{
    for (;;) {
        char *line;
        int status = spw_lines_next(lines, &line);

        if (status || !line)
            return status;
        line = spw_skip_blanks(line);
        bool is_skipped = !*line || (*line == '#' && !spw_layout_header_is_in(line));
        if (!is_skipped || spw_lines_number(lines) > SPW_CSV_MAX_LINES) {
            *is_trace = spw_trace_starts_here(line);
            spw_lines_put_back(lines);
            return 0;
        }
    }
}

/* Time is the number of the step. */
static struct spw_layout_buffer buffer_for(const struct spw_graph_tensor *tensor,
                                           int64_t step_count)
{
    struct spw_layout_buffer info = {.struct_size = sizeof info, .size_bytes = tensor->size_bytes};

    if (spw_kind_is_lasting(tensor->kind)) {
        info.upper = step_count;
    } else if (tensor->first_step != SPW_NONE) {
        info.lower = tensor->first_step;
        info.upper =
            tensor->kind == SPW_TENSOR_OUTPUT ? step_count : (int64_t)tensor->last_step + 1;
    }
    return info;
}

static int read_trace(const char *path, struct spw_lines *lines, struct spw_buffer_list *list)
{
    struct spw_graph graph;

    spw_graph_init(&graph);
    int status = spw_trace_read_lines(lines, &graph);
    for (size_t i = 0; !status && i < graph.tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &graph.tensors.items[i];
        struct spw_layout_buffer info = buffer_for(tensor, (int64_t)graph.steps.count);

        status = spw_buffer_list_add(list, tensor->name, &info);
        if (status)
            spw_set_error("%s: tensor %s: %s", path, SPW_QUOTE(tensor->name), spw_last_error());
    }
    spw_graph_free(&graph);
    return status;
}

int spw_layout_read_input(const char *path, uint64_t least_alignment_bytes,
                          struct spw_notices notices, struct spw_buffer_list *list)
{
    struct spw_lines *lines;

    int status = spw_buffer_list_init(list, least_alignment_bytes);
    if (!status)
        status = spw_lines_open(path, SPW_TRACE_MAX_LINE_BYTES, SPW_LAYOUT_MAX_FILE_BYTES, &lines);
    if (status)
        return status;

    status = tell_kind(lines, &list->is_from_trace);
    if (list->is_from_trace && !least_alignment_bytes)
        list->least_alignment_bytes = SPW_MIN_ALIGNMENT;
    if (!status)
        status = list->is_from_trace ? read_trace(path, lines, list)
                                     : spw_layout_read_csv(lines, notices, list);
    spw_lines_close(lines);
    return status;
}
