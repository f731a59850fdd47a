#include "store/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/array.h"
#include "store/replay.h"
#include "store/title.h"

struct spw_store {
    struct spw_store_facts facts;
    struct spw_store_file file;
    struct spw_log log;
    const struct spw_fallbacks *fallbacks; /* for their log callback */
    unsigned kept_spaces; /* a bit for each slot whose records are those of its namespace */
    bool has_displaced;   /* the namespace took the slot of another */
};

/* Its own, or else a free one, or else the one that was opened longest ago. */
static uint32_t choose_slot(const struct spw_header *header, const struct spw_space_name *space)
{
    uint32_t oldest = 0;

    for (uint32_t slot = 0; slot < SPW_STORE_NAMESPACES; slot++) {
        if (!memcmp(&header->spaces[slot], space, sizeof *space))
            return slot;
        if (header->opened_ns[slot] < header->opened_ns[oldest])
            oldest = slot;
    }
    return oldest;
}

static void take_slot(struct spw_store *store, const struct spw_space_name *space)
{
    struct spw_header *header = &store->log.header;
    uint32_t slot = choose_slot(header, space);
    struct timespec now;

    if (memcmp(&header->spaces[slot], space, sizeof *space) != 0) {
        store->has_displaced = store->kept_spaces >> slot & 1;
        store->kept_spaces &= ~(1u << slot);
    }
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t now_ns = (uint64_t)now.tv_sec * SPW_NS_PER_S + (uint64_t)now.tv_nsec;
    /* The order must hold even if the clock was set back. */
    for (size_t i = 0; i < SPW_STORE_NAMESPACES; i++)
        now_ns = spw_max(now_ns, header->opened_ns[i] + 1);
    header->opened_ns[slot] = now_ns;
    header->spaces[slot] = *space;
    store->facts.space = slot;
}

static int add_to_log(void *log, const struct spw_record *record)
{
    return spw_log_add(log, record);
}

/* Writes a closed log of just these records. */
static int restate(struct spw_store *store, const struct spw_replay *replay)
{
    bool is_anew = true;
    int status = spw_log_begin(&store->log, 0, &is_anew);

    if (!status)
        status = spw_replay_visit(replay, add_to_log, &store->log);
    if (!status)
        status = spw_log_commit(&store->log);
    return status ? status : spw_log_close(&store->log);
}

static int prepare_to_write(struct spw_store *store, const struct spw_space_name *space)
{
    take_slot(store, space);
    /* A killed process may have left removals unsynced, and their space is about to be reused. */
    if (!store->file.is_unfinished)
        return spw_store_file_sync(&store->file);

    int status = restate(store, &(struct spw_replay){0});
    return status ? status : spw_title_finish(&store->file);
}

static void gather_facts(struct spw_store *store)
{
    struct spw_store_facts *facts = &store->facts;

    facts->fd = store->file.fd;
    facts->version = SPW_STORE_VERSION;
    facts->file_bytes = store->file.geometry.file_bytes;
    facts->blocks = store->file.geometry.blocks;
    facts->index_bytes = store->file.geometry.index_bytes;
    memcpy(facts->spaces, store->log.header.spaces, sizeof facts->spaces);
    memcpy(facts->opened_ns, store->log.header.opened_ns, sizeof facts->opened_ns);
}

int spw_store_open(const struct spw_store_request *request, struct spw_fallbacks *fallbacks,
                   struct spw_store **store)
{
    struct spw_store *opened = spw_allocate(1, sizeof *opened);
    if (!opened)
        return -ENOMEM;

    opened->file.fd = -1;
    opened->fallbacks = fallbacks;
    int status = spw_title_claim(&opened->file, request, fallbacks);
    if (!status)
        status = spw_log_open(&opened->log, &opened->file);
    for (unsigned slot = 0; slot < SPW_STORE_NAMESPACES; slot++)
        opened->kept_spaces |= (unsigned)(opened->log.header.spaces[slot].text[0] != 0) << slot;
    if (!status && request->space)
        status = prepare_to_write(opened, request->space);
    if (status) {
        spw_store_close(opened, false);
        return status;
    }
    gather_facts(opened);
    *store = opened;
    return 0;
}

void spw_store_close(struct spw_store *store, bool is_clean)
{
    if (!store)
        return;
    if (is_clean)
        spw_log_close(&store->log);
    spw_log_free(&store->log);
    spw_store_file_close(&store->file);
    free(store);
}

const struct spw_store_facts *spw_store_facts(const struct spw_store *store)
{
    return &store->facts;
}

static void report_damage(const struct spw_store *store)
{
    const struct spw_store_facts *facts = &store->facts;
    char message[PATH_MAX + SPW_MESSAGE_BYTES];

    if (!store->fallbacks->log || !(facts->damaged_pages || facts->lost_records))
        return;
    snprintf(message, sizeof message,
             "the index of the store '%s' is damaged (pages: %" PRIu64 ", records lost: %" PRIu64
             "); the other blocks stay in use, but check the drive",
             store->file.path, facts->damaged_pages, facts->lost_records);
    store->fallbacks->log(store->fallbacks->log_context, message);
}

int spw_store_load(struct spw_store *store,
                   int (*visit)(void *context, const struct spw_record *record), void *context)
{
    struct spw_replay replay;
    int status = spw_replay_log(&replay, &store->log, store->kept_spaces);

    if (status == -ENOMEM)
        spw_blame_file(store->file.path, "");
    store->facts.was_closed = replay.was_closed;
    store->facts.damaged_pages = replay.damaged_pages;
    store->facts.lost_records = replay.lost_records;
    report_damage(store);
    if (!status)
        status = spw_replay_visit(&replay, visit, context);
    /* The blocks that were left out must be gone for good before their space is reused. */
    if (!status && store->has_displaced)
        status = restate(store, &replay);
    spw_replay_free(&replay);
    return status;
}

int spw_store_begin(struct spw_store *store, uint64_t added_bytes, uint64_t removal_count,
                    bool *is_anew)
{
    return spw_log_begin(&store->log, added_bytes + removal_count * SPW_REMOVAL_BYTES, is_anew);
}

int spw_store_add(struct spw_store *store, const struct spw_record *record)
{
    return spw_log_add(&store->log, record);
}

int spw_store_remove(struct spw_store *store, uint64_t first_offset)
{
    return spw_log_remove(&store->log, first_offset);
}

int spw_store_commit(struct spw_store *store)
{
    return spw_log_commit(&store->log);
}
