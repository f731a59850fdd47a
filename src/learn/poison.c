#include "learn/poison.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The first byte that is not poison, or NULL. It leaves them all poison. */
static char *find_stray(char *start, uint64_t size_bytes)
{
    char *stray = start;

    if (!size_bytes ||
        ((uint8_t)*start == SPW_POISON && memcmp(start, start + 1, size_bytes - 1) == 0))
        return NULL;
    while ((uint8_t)*stray == SPW_POISON)
        stray++;
    memset(start, SPW_POISON, size_bytes);
    return stray;
}

static int blame(const struct spw_runner *runner, const char *stray)
{
    for (size_t i = runner->episode.births.count; i--;) {
        const struct spw_birth *birth = &runner->episode.births.items[i];
        const char *name = runner->bindings.items[birth->tensor].name;
        uint64_t offset = (uintptr_t)stray - (uintptr_t)birth->memory;

        if (birth->abode != SPW_IN_SLOT ||
            offset >= birth->slot->buffer_bytes + runner->blueprint->guard_bytes)
            continue;
        if (offset < birth->size_bytes)
            return spw_fail(-EFAULT, "byte %" PRIu64 " of '%s' was written after its release",
                            offset, name);
        return spw_fail(-EFAULT, "byte %" PRIu64 " of '%s' was written, but it has only %" PRIu64,
                        offset, name, birth->size_bytes);
    }
    return spw_fail(-EFAULT,
                    "byte %td of the frame's buffer was written, which no tensor of this iteration "
                    "has had",
                    stray - (const char *)runner->buffer->block);
}

static int check(const struct spw_runner *runner, char *start, uint64_t size_bytes)
{
    const char *stray = runner->lane.device ? NULL : find_stray(start, size_bytes);

    return stray ? blame(runner, stray) : 0;
}

int spw_poison_check_slot(struct spw_runner *runner, const struct spw_birth *birth)
{
    if (birth->abode != SPW_IN_SLOT)
        return 0;
    /* Its own slot holds no live tensor unless the plan is wrong, and that has its own message. */
    for (size_t i = 0; i < runner->episode.births.count; i++) {
        const struct spw_birth *other = &runner->episode.births.items[i];

        if (other->names && other->abode == SPW_IN_SLOT &&
            other->memory <
                birth->memory + birth->slot->buffer_bytes + runner->blueprint->guard_bytes &&
            birth->memory < other->memory + other->size_bytes)
            return 0;
    }
    int status =
        check(runner, birth->memory, birth->slot->buffer_bytes + runner->blueprint->guard_bytes);
    if (status)
        return spw_fail(status, "%s, in the slot of '%s'", spw_last_error(),
                        runner->bindings.items[birth->tensor].name);
    return 0;
}

int spw_poison_check_step(struct spw_runner *runner)
{
    const struct spw_episode *episode = &runner->episode;
    int status = 0;

    for (size_t i = runner->step_start.mentions; !status && i + 1 < episode->mentions.count; i++) {
        uint32_t origin = episode->mentions.items[i].origin;

        if (origin & SPW_LASTING || episode->births.items[origin].abode != SPW_IN_SLOT)
            continue;
        const struct spw_birth *birth = &episode->births.items[origin];
        status = check(runner, birth->memory + birth->size_bytes, runner->blueprint->guard_bytes);
    }
    return status;
}

static int by_memory(const void *a, const void *b)
{
    return spw_compare((uintptr_t)((const struct spw_birth *)a)->memory,
                       (uintptr_t)((const struct spw_birth *)b)->memory);
}

int spw_poison_check_buffer(struct spw_runner *runner)
{
    SPW_ARRAY(struct spw_birth) live = {0};
    int status = 0;

    if (!runner->buffer || runner->lane.device)
        return 0;
    char *at = runner->buffer->block, *end = at + runner->blueprint->packing.height_bytes;
    for (size_t i = 0; !status && i < runner->episode.births.count; i++)
        if (runner->episode.births.items[i].names &&
            runner->episode.births.items[i].abode == SPW_IN_SLOT)
            status = SPW_ARRAY_PUSH(&live, runner->episode.births.items[i]);
    if (live.count)
        qsort(live.items, live.count, sizeof *live.items, by_memory);
    for (size_t i = 0; !status && i < live.count; i++) {
        status = check(runner, at, spw_excess((uintptr_t)live.items[i].memory, (uintptr_t)at));
        at = live.items[i].memory + live.items[i].size_bytes;
    }
    free(live.items);
    return status ? status : check(runner, at, (uint64_t)(end - at));
}
