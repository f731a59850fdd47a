#include "timeline/occupancy.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/sort.h"
#include "base/tree.h"

/* Time runs backwards here: a range fills at the end of any use, and empties as a write starts. */

struct range {
    struct spw_node node; /* keyed by its start */
    uint64_t end;
};

struct ranges {
    struct spw_tree tree;
    uint64_t size_bytes;
};

static struct range *range_of(struct spw_node *node)
{
    return SPW_CONTAINER(node, struct range, node);
}

static int insert(struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct range *range = spw_allocate(1, sizeof *range);

    if (!range)
        return -ENOMEM;
    range->end = end;
    spw_tree_insert(&ranges->tree, &range->node, start, 0);
    ranges->size_bytes += end - start;
    return 0;
}

static int empty(struct ranges *ranges, uint64_t start, uint64_t end)
{
    struct spw_node *node;
    int status = 0;

    while (!status && (node = spw_tree_floor(&ranges->tree, end - 1)) &&
           range_of(node)->end > start) {
        uint64_t old_start = node->key, old_end = range_of(node)->end;

        spw_tree_remove(&ranges->tree, node);
        free(range_of(node));
        ranges->size_bytes -= old_end - old_start;
        if (old_end > end)
            status = insert(ranges, end, old_end);
        if (!status && old_start < start)
            status = insert(ranges, old_start, start);
    }
    return status;
}

static int fill(struct ranges *ranges, uint64_t start, uint64_t end)
{
    int status = empty(ranges, start, end);

    return status ? status : insert(ranges, start, end);
}

static int undo_moment(struct ranges *tiers, const struct event *event, bool is_end)
{
    uint64_t from = event->from_offset_bytes, to = event->to_offset_bytes;
    int status = 0;

    if (event->to < SPW_TIERS)
        status = (is_end ? fill : empty)(&tiers[event->to], to, to + event->size_bytes);
    if (!status && is_end && event->kind == SPW_EVENT_COPY && event->from < SPW_TIERS)
        status = fill(&tiers[event->from], from, from + event->size_bytes);
    return status;
}

/* Marks each tensor that the step reads with `mark`. */
static void mark_reads(const spw_program *program, uint32_t step, size_t *marks, size_t mark)
{
    struct spw_step_info info = {.struct_size = sizeof info};
    size_t tensor;

    spw_program_describe_step(program, step, &info);
    for (size_t i = 0; i < info.read_count; i++)
        if (!spw_program_tensor_index(program, info.reads[i], &tensor))
            marks[tensor] = mark;
}

static size_t count_tensors(const spw_program *program)
{
    struct spw_tensor_info info = {.struct_size = sizeof info};
    spw_tensor tensor;
    size_t count = 0;

    while (!spw_program_describe_tensor(program, count, &info, &tensor))
        count++;
    return count;
}

/* Moment 2i is the start of event i, if it writes its range anew, and 2i + 1 is its end. */
static int list_moments(const struct recording *recording, struct spw_keyed *moments, size_t *count)
{
    size_t *marks = spw_allocate(count_tensors(recording->program), sizeof *marks), mark = 0;

    if (!marks)
        return -ENOMEM;
    for (uint32_t i = 0; i < recording->events.count; i++) {
        const struct event *event = &recording->events.items[i];

        if (event->kind == SPW_EVENT_STEP) {
            mark_reads(recording->program, event->index, marks, ++mark);
            continue;
        }
        if (event->kind != SPW_EVENT_BIND || marks[event->index] != mark)
            moments[(*count)++] = (struct spw_keyed){event->start_ns, 2 * i};
        moments[(*count)++] = (struct spw_keyed){event->end_ns, 2 * i + 1};
    }
    free(marks);
    spw_sort(moments, *count);
    return 0;
}

/* A level that goes on as before is moved back to start at `time_ns`. */
static int note_levels(struct occupancy *occupancy, const struct ranges *tiers, uint64_t time_ns)
{
    int status = 0;

    for (int tier = 0; !status && tier < SPW_TIERS; tier++) {
        size_t count = occupancy->tiers[tier].count;
        struct level level = {time_ns, tiers[tier].size_bytes};

        if (count && occupancy->tiers[tier].items[count - 1].size_bytes == level.size_bytes)
            occupancy->tiers[tier].items[count - 1] = level;
        else
            status = SPW_ARRAY_PUSH(&occupancy->tiers[tier], level);
    }
    return status;
}

static void reverse(struct level *levels, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct level later = levels[i];

        levels[i] = levels[count - 1 - i];
        levels[count - 1 - i] = later;
    }
}

int occupancy_find(const struct recording *recording, struct occupancy *occupancy)
{
    struct spw_keyed *moments = spw_sortable(2 * recording->events.count);
    struct ranges tiers[SPW_TIERS] = {0};
    size_t count = 0;
    int status = moments ? list_moments(recording, moments, &count) : -ENOMEM;

    *occupancy = (struct occupancy){0};
    for (size_t i = count; !status && i--;) {
        if (i + 1 == count || moments[i].key < moments[i + 1].key)
            status = note_levels(occupancy, tiers, moments[i].key);
        if (!status)
            status = undo_moment(tiers, &recording->events.items[moments[i].index / 2],
                                 moments[i].index % 2);
    }
    for (int tier = 0; tier < SPW_TIERS; tier++) {
        reverse(occupancy->tiers[tier].items, occupancy->tiers[tier].count);
        for (struct spw_node *node; (node = spw_tree_pop(&tiers[tier].tree));)
            free(range_of(node));
    }
    free(moments);
    return status;
}

void occupancy_free(struct occupancy *occupancy)
{
    for (int tier = 0; tier < SPW_TIERS; tier++)
        free(occupancy->tiers[tier].items);
}
