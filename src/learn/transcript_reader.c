#include <stdlib.h>
#include <string.h>

#include "base/names.h"
#include "learn/transcript.h"

struct reader {
    const struct spw_graph *graph;
    struct spw_episode episode;
    uint32_t *origins; /* by tensor; SPW_NONE until a step names it */
};

/* "a@2" is a later life of the key "a". If it only looks so, the first iteration corrects that. */
static uint32_t key_of(const struct spw_graph *graph, uint32_t index)
{
    const struct spw_graph_tensor *tensor = &graph->tensors.items[index];
    const char *mark = strrchr(tensor->name, '@');
    char name[SPW_MAX_NAME_BYTES + 1] = "";

    if (!mark || !mark[1] || mark[1 + strspn(mark + 1, "0123456789")])
        return index;
    memcpy(name, tensor->name, (size_t)(mark - tensor->name));

    spw_tensor key = spw_graph_find(graph, name);
    const struct spw_graph_tensor *first = &graph->tensors.items[(uint32_t)key];
    bool came_before = first->first_step == SPW_NONE || first->first_step < tensor->first_step;
    return key && first->kind == tensor->kind && came_before ? (uint32_t)key : index;
}

static int read_use(struct reader *reader, uint32_t step, const struct spw_use *use)
{
    const struct spw_graph_tensor *tensor = &reader->graph->tensors.items[use->tensor];
    struct spw_episode *episode = &reader->episode;
    uint32_t key =
        spw_kind_is_lasting(tensor->kind) ? use->tensor : key_of(reader->graph, use->tensor);
    uint32_t access = (use->reads ? SPW_ACCESS_READ : 0) | (use->writes ? SPW_ACCESS_WRITE : 0);

    if (spw_kind_is_lasting(tensor->kind)) {
        reader->origins[use->tensor] = SPW_LASTING | key;
    } else if (reader->origins[use->tensor] == SPW_NONE) {
        struct spw_birth birth = {.size_bytes = tensor->size_bytes,
                                  .tensor = key,
                                  .steps_at_death =
                                      (tensor->size_bytes ? tensor->last_step : step) + 1,
                                  .alignment_bits = spw_alignment_bits(tensor->alignment_bytes),
                                  .outlasts = tensor->kind == SPW_TENSOR_OUTPUT};

        reader->origins[use->tensor] = (uint32_t)episode->births.count;
        if (SPW_ARRAY_PUSH(&episode->births, birth))
            return -ENOMEM;
    }
    return SPW_ARRAY_PUSH(&episode->mentions,
                          (struct spw_mention){key, reader->origins[use->tensor], access});
}

/* An empty tensor has no uses, but it is one of its key's lives all the same. */
static int read_empty_tensors(struct reader *reader, uint32_t index)
{
    const struct spw_graph *graph = reader->graph;
    const struct spw_graph_step *step = &graph->steps.items[index];
    int status = 0;

    for (uint32_t i = 0; !status && i < step->read_count + step->write_count; i++) {
        uint32_t tensor = (uint32_t)graph->listed.items[step->first_listed + i];
        bool reads = i < step->read_count;

        if (!graph->tensors.items[tensor].size_bytes)
            status = read_use(reader, index, &(struct spw_use){tensor, reads, !reads});
    }
    return status;
}

static int read_step(struct reader *reader, uint32_t index)
{
    const struct spw_graph_step *step = &reader->graph->steps.items[index];
    const struct spw_use *uses = &reader->graph->uses.items[step->first_use];
    struct spw_episode *episode = &reader->episode;
    int status = read_empty_tensors(reader, index);

    for (uint32_t i = 0; !status && i < step->use_count; i++)
        status = read_use(reader, index, &uses[i]);
    for (uint32_t i = 0; !status && i < step->use_count; i++) {
        uint32_t origin = reader->origins[uses[i].tensor];

        if (origin < episode->births.count)
            episode->births.items[origin].births_at_death = (uint32_t)episode->births.count;
    }
    return status ? status
                  : SPW_ARRAY_PUSH(&episode->mentions, (struct spw_mention){.tensor = SPW_NONE});
}

int spw_transcript_read(const struct spw_graph *graph, struct spw_lore *lore)
{
    struct reader reader = {graph, .origins = spw_allocate(graph->tensors.count, sizeof(uint32_t))};
    int status = reader.origins ? 0 : -ENOMEM;

    for (size_t i = 0; !status && i < graph->tensors.count; i++)
        reader.origins[i] = SPW_NONE;
    for (uint32_t i = 0; !status && i < graph->steps.count; i++)
        status = read_step(&reader, i);
    for (size_t i = 0; i < graph->tensors.count; i++)
        if (spw_kind_is_lasting(graph->tensors.items[i].kind))
            lore->keys.items[i].lasting_bytes = graph->tensors.items[i].size_bytes;
    if (!status)
        status = spw_lore_study(
            lore, &(struct spw_lesson){&reader.episode, .iteration = 1, .departed = true});
    free(reader.episode.births.items);
    free(reader.episode.mentions.items);
    free(reader.origins);
    return status;
}
