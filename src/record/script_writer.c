/* Making a script of an iteration, and a trace of a script. */
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "record/script.h"

/* Collects a step's tensors. */
struct lists {
    SPW_ARRAY(spw_tensor) reads, writes;
};

static int list_use(struct lists *lists, const struct spw_graph *graph, struct spw_use use)
{
    spw_tensor handle = spw_graph_handle(graph, use.tensor);

    if (use.reads && SPW_ARRAY_PUSH(&lists->reads, handle))
        return -ENOMEM;
    return use.writes ? SPW_ARRAY_PUSH(&lists->writes, handle) : 0;
}

/* A step is named after the first tensor that it writes. */
static int add_step(struct lists *lists, struct spw_graph *graph, uint64_t duration_ns)
{
    struct spw_step_info info = {
        sizeof info,
        lists->writes.count ? graph->tensors.items[(uint32_t)lists->writes.items[0]].name : "step",
        duration_ns,
        lists->reads.items,
        lists->reads.count,
        lists->writes.items,
        lists->writes.count};

    lists->reads.count = lists->writes.count = 0;
    return spw_graph_add_step(graph, &info);
}

static void free_lists(struct lists *lists)
{
    free(lists->reads.items);
    free(lists->writes.items);
}

struct writer {
    const struct spw_journal *journal;
    const struct spw_script *earlier;
    struct spw_script *script;
    uint32_t *life_counts; /* by key */
};

/* A key's later lives are numbered, passing over any name that is taken. */
static const char *name_life(struct writer *writer, uint32_t key, char name[SPW_MAX_NAME_BYTES + 1])
{
    const char *own = spw_journal_key(writer->journal, key)->name;
    uint32_t *count = &writer->life_counts[key];

    if (++*count == 1)
        return own;
    for (;; ++*count) {
        if (snprintf(name, SPW_MAX_NAME_BYTES + 1, "%s@%u", own, *count) > (int)SPW_MAX_NAME_BYTES)
            snprintf(name, SPW_MAX_NAME_BYTES + 1, "key%u@%u", key, *count);
        if (!spw_graph_find(writer->journal->keys, name) &&
            !spw_graph_find(&writer->script->graph, name))
            return name;
    }
}

static uint64_t choose_size(const struct writer *writer, uint32_t origin, bool is_used)
{
    const struct spw_body *body = spw_journal_body(writer->journal, origin);
    const struct spw_script *earlier = writer->earlier;
    uint32_t index = earlier && is_used ? spw_script_tensor(earlier, origin) : SPW_NONE;
    uint64_t size_bytes = spw_body_bytes(body);

    if (index == SPW_NONE || earlier->bodies.items[index].key != body->key)
        return size_bytes;
    uint64_t earlier_bytes = earlier->graph.tensors.items[index].size_bytes;
    return size_bytes > earlier_bytes ? size_bytes + size_bytes / 8 : earlier_bytes;
}

/* Any loan stays the key's. */
static void share_home(const struct spw_graph_tensor *key, struct spw_graph_tensor *tensor)
{
    tensor->lender = key->lender;
    tensor->lent_address = key->lent_address;
    tensor->loan = key->loan;
}

static int add_tensor(struct writer *writer, uint32_t origin, bool is_used)
{
    const struct spw_journal *journal = writer->journal;
    const struct spw_body *body = spw_journal_body(journal, origin);
    struct spw_script *script = writer->script;
    bool is_kept = body->outlasts || journal->meanings.items[body->key].is_read_late;
    char name[SPW_MAX_NAME_BYTES + 1];
    spw_tensor handle;

    if (origin & SPW_LASTING) {
        if (script->lasting[body->key] != SPW_NONE)
            return 0;
        script->lasting[body->key] = (uint32_t)script->bodies.count;
    }
    struct spw_tensor_info info = {sizeof info, name_life(writer, body->key, name),
                                   choose_size(writer, origin, is_used),
                                   origin & SPW_LASTING ? spw_journal_key(journal, body->key)->kind
                                   : is_kept            ? SPW_TENSOR_OUTPUT
                                                        : SPW_TENSOR_TEMP,
                                   .alignment_bytes = body->alignment_bytes};
    int status = SPW_ARRAY_PUSH(&script->bodies, *body);
    if (!status)
        status = spw_graph_add_tensor(&script->graph, &info, &handle);
    if (!status)
        share_home(spw_journal_key(journal, body->key),
                   &script->graph.tensors.items[(uint32_t)handle]);
    return status;
}

static int add_tensors(struct writer *writer)
{
    const struct spw_journal *journal = writer->journal;
    int status = 0;

    for (uint32_t key = 0; key < journal->meanings.count; key++)
        writer->script->lasting[key] = SPW_NONE;
    for (uint32_t i = 0; !status && i < journal->births.count; i++)
        status = add_tensor(writer, i, true);
    for (size_t i = 0; !status && i < journal->touches.count; i++) {
        uint32_t origin = journal->touches.items[i].origin;

        if (origin != SPW_NONE && origin & SPW_LASTING)
            status = add_tensor(writer, origin, true);
    }
    /* What other iterations use needs a home too. */
    for (uint32_t key = 0; !status && key < journal->meanings.count; key++)
        if (journal->meanings.items[key].lasting.exists)
            status = add_tensor(writer, SPW_LASTING | key, false);
    return status;
}

static int add_steps(struct writer *writer, const uint64_t *step_ns)
{
    const struct spw_journal *journal = writer->journal;
    struct spw_graph *graph = &writer->script->graph;
    struct lists lists = {0};
    int status = 0;

    for (size_t i = 0; !status && i < journal->touches.count; i++) {
        struct spw_touch touch = journal->touches.items[i];

        status = touch.origin == SPW_NONE
                     ? add_step(&lists, graph, step_ns[graph->steps.count])
                     : list_use(&lists, graph,
                                (struct spw_use){spw_script_tensor(writer->script, touch.origin),
                                                 touch.reads, touch.writes});
    }
    free_lists(&lists);
    return status;
}

static int find_survivors(struct spw_script *script)
{
    const struct spw_graph *graph = &script->graph;
    bool *is_read_next = spw_allocate(graph->tensors.count, sizeof *is_read_next);

    script->survives = spw_allocate(graph->uses.count, sizeof *script->survives);
    int status = is_read_next && script->survives ? 0 : -ENOMEM;
    for (size_t i = graph->uses.count; !status && i--;) {
        const struct spw_use *use = &graph->uses.items[i];

        script->survives[i] = is_read_next[use->tensor] || spw_graph_has_home(graph, use->tensor);
        is_read_next[use->tensor] = use->reads;
    }
    free(is_read_next);
    return status;
}

int spw_script_write(const struct spw_journal *journal, const uint64_t *step_ns,
                     const struct spw_script *earlier, struct spw_script **script)
{
    size_t key_count = journal->meanings.count;
    struct writer writer = {journal, earlier, .script = spw_allocate(1, sizeof **script)};
    if (!writer.script)
        return -ENOMEM;

    *writer.script = (struct spw_script){.birth_count = (uint32_t)journal->births.count,
                                         .key_count = (uint32_t)key_count,
                                         .lasting = spw_allocate(key_count, sizeof(uint32_t)),
                                         .late_reads = journal->late_reads};
    spw_graph_init(&writer.script->graph);
    writer.life_counts = spw_allocate(key_count, sizeof *writer.life_counts);
    int status = writer.life_counts && writer.script->lasting ? add_tensors(&writer) : -ENOMEM;
    if (!status)
        status = add_steps(&writer, step_ns);
    if (!status)
        status = find_survivors(writer.script);
    free(writer.life_counts);
    if (status)
        spw_script_free(writer.script);
    else
        *script = writer.script;
    return status;
}

void spw_script_free(struct spw_script *script)
{
    if (!script)
        return;
    spw_graph_free(&script->graph);
    free(script->bodies.items);
    free(script->lasting);
    free(script->survives);
    free(script);
}

int spw_script_publish(const struct spw_script *script, const uint64_t *step_ns,
                       struct spw_graph *graph)
{
    const struct spw_graph *own = &script->graph;
    struct lists lists = {0};
    spw_tensor handle;
    int status = 0;

    for (size_t i = 0; !status && i < own->tensors.count; i++) {
        const struct spw_graph_tensor *tensor = &own->tensors.items[i];
        bool is_input = tensor->kind == SPW_TENSOR_TEMP && script->bodies.items[i].is_supplied;
        struct spw_tensor_info info = {sizeof info, tensor->name, tensor->size_bytes,
                                       .kind = is_input ? SPW_TENSOR_INPUT : tensor->kind};

        status = spw_graph_add_tensor(graph, &info, &handle);
    }
    for (uint32_t i = 0; !status && i < own->steps.count; i++) {
        const struct spw_graph_step *step = &own->steps.items[i];

        for (uint32_t j = 0; !status && j < step->use_count; j++) {
            struct spw_use use = own->uses.items[step->first_use + j];

            if (graph->tensors.items[use.tensor].kind == SPW_TENSOR_INPUT &&
                own->tensors.items[use.tensor].first_step == i)
                use = (struct spw_use){use.tensor, .reads = true};
            status = list_use(&lists, graph, use);
        }
        if (!status)
            status = add_step(&lists, graph, step_ns ? step_ns[i] : step->duration_ns);
    }
    free_lists(&lists);
    return status;
}
