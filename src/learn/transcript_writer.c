#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/names.h"
#include "learn/transcript.h"

/* A birth, or a const or state tensor. Steps are counted from 1 here, so that 0 is none. */
struct storage {
    spw_tensor handle; /* 0 if it is unmanaged, which keeps it out of the trace */
    uint32_t tensor, life_count;
    bool needs_write_first;
    uint32_t first_step, read_in, written_in;
    struct storage *next_to_die;
};

struct writer {
    const struct spw_lore *lore;
    const struct spw_graph *keys;
    struct spw_graph *graph;
    struct storage *births, *by_key;
    struct storage **dying; /* by step */
    SPW_ARRAY(spw_tensor) reads, writes;
    uint32_t step;
    const char *step_name;
};

static int add_tensor(struct writer *writer, struct storage *storage, const char *name,
                      uint64_t size_bytes)
{
    enum spw_tensor_kind kind = writer->keys->tensors.items[storage->tensor].kind;
    struct spw_tensor_info info = {sizeof info, name, size_bytes, .kind = kind};

    storage->needs_write_first = kind == SPW_TENSOR_TEMP || kind == SPW_TENSOR_OUTPUT;
    return spw_graph_add_tensor(writer->graph, &info, &storage->handle);
}

/* A key's later lives are numbered, passing over any name that is a key in its own right. */
static int add_birth(struct writer *writer, size_t index)
{
    const struct spw_birth *birth = &writer->lore->recording.births.items[index];
    uint32_t life = writer->lore->recorded_lives.items[index];
    struct storage *storage = &writer->births[index];
    uint32_t *life_count = &writer->by_key[birth->tensor].life_count;
    const char *key = writer->keys->tensors.items[birth->tensor].name;
    char name[SPW_MAX_NAME_BYTES + 1];
    spw_tensor other;

    if (life == SPW_NONE)
        return 0;
    do {
        if (++*life_count == 1)
            snprintf(name, sizeof name, "%s", key);
        else if (snprintf(name, sizeof name, "%s@%u", key, *life_count) >= (int)sizeof name)
            return spw_fail(-EINVAL, "the key '%.64s...' is too long to number its lives", key);
        other = *life_count > 1 ? spw_graph_find(writer->keys, name) : 0;
    } while (other && writer->by_key[(uint32_t)other].tensor != SPW_NONE);

    storage->tensor = birth->tensor;
    if (writer->keys->tensors.items[birth->tensor].kind != SPW_TENSOR_OUTPUT) {
        storage->next_to_die = writer->dying[birth->steps_at_death];
        writer->dying[birth->steps_at_death] = storage;
    }
    return add_tensor(writer, storage, name, writer->lore->lives.items[life].size_bytes);
}

static int add_tensors(struct writer *writer)
{
    const struct spw_episode *recording = &writer->lore->recording;
    int status = 0;

    for (size_t i = 0; i < writer->keys->tensors.count; i++)
        writer->by_key[i].tensor = SPW_NONE;
    for (size_t i = 0; i < recording->births.count; i++)
        writer->by_key[recording->births.items[i].tensor].tensor =
            recording->births.items[i].tensor;
    for (size_t i = 0; !status && i < recording->mentions.count; i++) {
        const struct spw_mention *mention = &recording->mentions.items[i];
        uint32_t tensor = mention->origin & ~SPW_LASTING;

        if (mention->tensor == SPW_NONE || tensor == mention->origin ||
            writer->by_key[tensor].handle)
            continue;
        writer->by_key[tensor].tensor = tensor;
        status =
            add_tensor(writer, &writer->by_key[tensor], writer->keys->tensors.items[tensor].name,
                       writer->lore->keys.items[tensor].lasting_bytes);
    }
    for (size_t i = 0; !status && i < recording->births.count; i++)
        status = add_birth(writer, i);
    return status;
}

static int list_read(struct writer *writer, struct storage *storage)
{
    if (storage->read_in == writer->step ||
        (storage->needs_write_first && storage->first_step == writer->step))
        return 0;
    storage->read_in = writer->step;
    return SPW_ARRAY_PUSH(&writer->reads, storage->handle);
}

static int list_mention(struct writer *writer, const struct spw_mention *mention)
{
    struct storage *storage = mention->origin & SPW_LASTING
                                  ? &writer->by_key[mention->origin & ~SPW_LASTING]
                                  : &writer->births[mention->origin];
    bool writes = mention->access & SPW_ACCESS_WRITE, is_view = mention->tensor != storage->tensor;

    if (writes && !writer->step_name)
        writer->step_name = writer->keys->tensors.items[mention->tensor].name;
    if (!storage->handle)
        return 0;
    if (!storage->first_step)
        storage->first_step = writer->step;
    if ((mention->access & SPW_ACCESS_READ || !writes || is_view) && list_read(writer, storage))
        return -ENOMEM;
    if (!writes || storage->written_in == writer->step)
        return 0;
    storage->written_in = writer->step;
    return SPW_ARRAY_PUSH(&writer->writes, storage->handle);
}

/* A trace has no releases, so what is held past its last use is read by its last step. */
static int end_step(struct writer *writer)
{
    for (struct storage *dying = writer->dying[writer->step]; dying; dying = dying->next_to_die)
        if (dying->written_in != writer->step && list_read(writer, dying))
            return -ENOMEM;

    struct spw_step_info info = {sizeof info,
                                 writer->step_name ? writer->step_name : "step",
                                 .reads = writer->reads.items,
                                 .read_count = writer->reads.count,
                                 .writes = writer->writes.items,
                                 .write_count = writer->writes.count};
    writer->reads.count = writer->writes.count = 0;
    writer->step_name = NULL;
    writer->step++;
    return spw_graph_add_step(writer->graph, &info);
}

int spw_transcript_write(const struct spw_lore *lore, const struct spw_graph *keys,
                         struct spw_graph *graph)
{
    const struct spw_episode *recording = &lore->recording;
    struct writer writer = {
        .lore = lore,
        .keys = keys,
        .graph = graph,
        .births = spw_allocate(recording->births.count, sizeof *writer.births),
        .by_key = spw_allocate(keys->tensors.count, sizeof *writer.by_key),
        .dying = spw_allocate(recording->mentions.count + 1, sizeof(struct storage *)),
        .step = 1,
    };
    int status = writer.births && writer.by_key && writer.dying ? add_tensors(&writer) : -ENOMEM;

    for (size_t i = 0; !status && i < recording->mentions.count; i++) {
        const struct spw_mention *mention = &recording->mentions.items[i];

        status = mention->tensor == SPW_NONE ? end_step(&writer) : list_mention(&writer, mention);
    }
    free(writer.reads.items);
    free(writer.writes.items);
    free(writer.dying);
    free(writer.by_key);
    free(writer.births);
    return status;
}
