#include "runtime/loans.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

/* A lent tensor's bytes. Memory counts as one more file, whose numbers are 0. */
struct range {
    struct spw_graph_tensor *tensor;
    uint64_t device, inode, start, end;
};

static int find_range(struct spw_graph_tensor *tensor, struct range *range)
{
    const struct spw_loan *loan = tensor->loan;
    uint64_t start = loan ? loan->offset_bytes : tensor->lent_address;
    struct stat file = {0};

    if (loan && stat(loan->path, &file))
        return spw_fail(-errno, "cannot open '%s', the home of '%s': %s", loan->path, tensor->name,
                        spw_errno_text(errno));
    const char *change = loan ? spw_identity_change(&loan->identity, &file) : NULL;
    if (change)
        return spw_fail(-ESTALE, "cannot use '%s', the home of '%s': %s", loan->path, tensor->name,
                        change);
    if (loan && !S_ISREG(file.st_mode))
        return spw_fail(-EINVAL, "'%s', the home of '%s', is not a regular file", loan->path,
                        tensor->name);
    if (loan && tensor->size_bytes > spw_excess((uint64_t)file.st_size, start))
        return spw_fail(-EINVAL,
                        "'%s' has %" PRIu64 " bytes, too few for the %" PRIu64
                        " bytes of '%s' at byte %" PRIu64 "; it is never grown, so make it longer",
                        loan->path, (uint64_t)file.st_size, tensor->size_bytes, tensor->name,
                        start);
    *range = (struct range){tensor, file.st_dev, file.st_ino, start, start + tensor->size_bytes};
    return 0;
}

static int by_file(const struct range *a, const struct range *b)
{
    if (a->tensor->lender != b->tensor->lender)
        return spw_compare(a->tensor->lender, b->tensor->lender);
    return a->device != b->device ? spw_compare(a->device, b->device)
                                  : spw_compare(a->inode, b->inode);
}

static int by_place(const void *left, const void *right)
{
    const struct range *a = left, *b = right;

    return by_file(a, b) ? by_file(a, b) : spw_compare(a->start, b->start);
}

static int refuse_overlap(const struct range *earlier, const struct range *later)
{
    const struct spw_loan *loan = later->tensor->loan;

    return spw_fail(-EINVAL,
                    "'%s' and '%s' share %" PRIu64 " bytes of %s%s%s, which only const tensors may",
                    earlier->tensor->name, later->tensor->name,
                    spw_min(earlier->end, later->end) - later->start, loan ? "'" : "",
                    loan ? loan->path : "the caller's memory", loan ? "'" : "");
}

/* If state overlaps anything, it overlaps the range that reaches furthest, or is that range. */
static int check_apart(const struct range *ranges, size_t count)
{
    const struct range *furthest = ranges;

    for (const struct range *range = ranges + 1; range < ranges + count; range++) {
        if (range->start < furthest->end &&
            (range->tensor->kind == SPW_TENSOR_STATE || furthest->tensor->kind == SPW_TENSOR_STATE))
            return refuse_overlap(furthest, range);
        if (range->end > furthest->end)
            furthest = range;
    }
    return 0;
}

static int open_file(struct spw_manager *manager, const struct range *ranges, size_t count)
{
    struct spw_lent_file *file = spw_allocate(1, sizeof *file);
    if (!file)
        return -ENOMEM;

    file->path = ranges->tensor->loan->path;
    file->fd = file->edge_fd = -1;
    ranges->tensor->loan->owns_file = true;
    for (size_t i = 0; i < count; i++) {
        ranges[i].tensor->loan->file = file;
        file->is_written |= ranges[i].tensor->kind == SPW_TENSOR_STATE;
        file->needed_bytes = spw_max(file->needed_bytes, ranges[i].end);
        if (ranges[i].tensor->loan->identity.is_known)
            file->identity = ranges[i].tensor->loan->identity;
    }
    if (file->is_written && file->identity.is_known)
        return spw_fail(-EINVAL, "'%s' holds weights, so it must not change; lend state another",
                        file->path);

    int status = spw_manager_open_file(manager, file);
    for (size_t i = 0; !status && manager->settings.disk_checksums && i < count; i++) {
        struct spw_graph_tensor *tensor = ranges[i].tensor;

        tensor->loan->checksums =
            spw_allocate(spw_divide_up(tensor->size_bytes, SPW_IO_UNIT_BYTES), sizeof(uint64_t));
        status = tensor->loan->checksums ? 0 : -ENOMEM;
    }
    return status;
}

static int list_ranges(struct spw_program *program, struct range *ranges, size_t *count)
{
    int status = 0;

    for (size_t i = 0; !status && i < program->graph.tensors.count; i++) {
        struct spw_graph_tensor *tensor = &program->graph.tensors.items[i];

        if (tensor->lender == SPW_LENDER_NONE)
            continue;
        if (tensor->kind == SPW_TENSOR_STATE && program->frame_count > 1)
            return spw_fail(-EINVAL,
                            "the state '%s' is lent one home, but each of %u frames needs its own; "
                            "set program.max_frames to 1",
                            tensor->name, program->frame_count);
        status = find_range(tensor, &ranges[(*count)++]);
    }
    return status;
}

int spw_loans_open(struct spw_program *program)
{
    struct range *ranges = spw_allocate(program->graph.tensors.count, sizeof *ranges);
    size_t count = 0;
    int status = ranges ? list_ranges(program, ranges, &count) : -ENOMEM;

    if (!status)
        qsort(ranges, count, sizeof *ranges, by_place);
    for (size_t first = 0, end = 0; !status && first < count; first = end) {
        while (end < count && !by_file(&ranges[first], &ranges[end]))
            end++;
        status = check_apart(&ranges[first], end - first);
        if (!status && ranges[first].tensor->loan)
            status = open_file(program->manager, &ranges[first], end - first);
    }
    free(ranges);
    return status;
}

void spw_loans_close(struct spw_graph *graph)
{
    for (size_t i = 0; i < graph->tensors.count; i++) {
        struct spw_loan *loan = graph->tensors.items[i].loan;

        if (!loan)
            continue;
        if (loan->owns_file) {
            spw_lent_file_close(loan->file);
            free(loan->file);
        }
        free(loan->checksums);
        loan->file = NULL;
        loan->owns_file = false;
        loan->checksums = NULL;
    }
}

struct spw_endpoint spw_loan_locate(const struct spw_graph_tensor *tensor, uint64_t offset_bytes)
{
    const struct spw_loan *loan = tensor->loan;
    struct spw_endpoint start = {SPW_TIER_CALLER, .memory = (char *)tensor->lent_address};

    if (loan)
        start = (struct spw_endpoint){SPW_TIER_DISK, .disk_offset = loan->offset_bytes,
                                      .checksums = loan->checksums, .file = loan->file};
    return spw_endpoint_at(start, offset_bytes);
}

void spw_loans_free(struct spw_graph *graph)
{
    for (size_t i = 0; i < graph->tensors.count; i++)
        free(graph->tensors.items[i].loan);
}
