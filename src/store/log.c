#include "store/log.h"

#include <string.h>
#include <sys/random.h>

#include "base/direct_buffer.h"
#include "base/thread.h"

enum { BUFFER_PAGES = 64, HEADERS_BYTES = SPW_HEADER_COPIES * SPW_SECTOR_BYTES };

static int read_headers(struct spw_log *log, unsigned half)
{
    const struct spw_geometry *geometry = &log->file->geometry;
    int status = spw_store_file_read(log->file, log->pages, HEADERS_BYTES,
                                     spw_header_offset(geometry, half));

    for (size_t copy = 0; copy < SPW_HEADER_COPIES && !status; copy++) {
        struct spw_header found;

        if (!spw_header_decode(log->pages + copy * SPW_SECTOR_BYTES, geometry, &found))
            continue;
        if (found.generation > log->header.generation) {
            log->header = found;
            log->half = half;
            log->sound_headers = 0;
        }
        log->sound_headers += half == log->half && found.nonce == log->header.nonce;
    }
    return status;
}

int spw_log_open(struct spw_log *log, const struct spw_store_file *file)
{
    /* The first snapshot goes to half 0. */
    *log = (struct spw_log){.file = file, .half = 1, .sound_headers = SPW_HEADER_COPIES};
    log->pages = spw_direct_buffer_map(BUFFER_PAGES * SPW_SECTOR_BYTES);
    if (!log->pages)
        return -ENOMEM;
    if (file->is_unfinished)
        return 0;

    int status = read_headers(log, 0);
    if (!status)
        status = read_headers(log, 1);
    if (!status && !log->header.generation)
        return spw_fail(-EBADMSG,
                        "both headers of the index in the store '%s' are damaged; delete it to "
                        "start with an empty cache",
                        file->path);
    return status;
}

void spw_log_free(struct spw_log *log)
{
    spw_direct_buffer_unmap(log->pages, BUFFER_PAGES * SPW_SECTOR_BYTES);
}

/* Durably. With NULL it erases them. */
static int write_headers(struct spw_log *log, unsigned half, const struct spw_header *header)
{
    memset(log->pages, 0, HEADERS_BYTES);
    for (size_t copy = 0; header && copy < SPW_HEADER_COPIES; copy++)
        spw_header_encode(log->pages + copy * SPW_SECTOR_BYTES, header);

    int status = spw_store_file_write(log->file, log->pages, HEADERS_BYTES,
                                      spw_header_offset(&log->file->geometry, half));
    return status ? status : spw_store_file_sync(log->file);
}

static uint64_t next_nonce(uint64_t last)
{
    uint64_t random = 0;

    if (getrandom(&random, sizeof random, GRND_NONBLOCK) == sizeof random)
        return random;
    return spw_mix(last + spw_now_ns());
}

int spw_log_begin(struct spw_log *log, uint64_t entry_bytes, bool *is_anew)
{
    /* The last page is kept for closing. */
    bool fits = log->head.number + spw_pages_at_most(entry_bytes) < log->file->geometry.log_pages;

    *is_anew = log->is_anew = *is_anew || !log->can_append || !fits;
    log->can_append = false;
    if (!log->is_anew) {
        log->head.commit_start = log->head.number;
        return spw_store_file_sync(log->file);
    }
    log->nonce = next_nonce(log->nonce);
    log->head = (struct spw_page_head){0};
    log->additions = log->removals = log->sealed_count = 0;
    /* A snapshot that failed may have left headers there, which must not outlast their pages. */
    return write_headers(log, !log->half, NULL);
}

static int write_sealed(struct spw_log *log)
{
    uint32_t count = log->sealed_count;
    unsigned half = log->is_anew ? !log->half : log->half;

    log->sealed_count = 0;
    return spw_store_file_write(
        log->file, log->pages, count * SPW_SECTOR_BYTES,
        spw_page_offset(&log->file->geometry, half, log->head.number - count));
}

static int seal(struct spw_log *log)
{
    if (log->head.number + !log->head.closes >= log->file->geometry.log_pages)
        return spw_fail(-ENOSPC, "a commit overflows the index of the store '%s'", log->file->path);

    spw_page_seal(log->pages + log->sealed_count++ * SPW_SECTOR_BYTES, &log->head, log->nonce);
    log->head = (struct spw_page_head){
        .number = log->head.number + 1,
        .commit_start = log->head.commit_start,
        .earlier_additions = log->additions,
        .earlier_removals = log->removals,
    };
    return log->sealed_count == BUFFER_PAGES ? write_sealed(log) : 0;
}

static int make_room(struct spw_log *log, uint64_t entry_bytes, uint8_t **entry)
{
    int status = log->head.used_bytes + entry_bytes > SPW_PAGE_ROOM_BYTES ? seal(log) : 0;
    if (status)
        return status;

    *entry = log->pages + log->sealed_count * SPW_SECTOR_BYTES + SPW_PAGE_HEAD_BYTES +
             log->head.used_bytes;
    log->head.used_bytes += (uint32_t)entry_bytes;
    return 0;
}

int spw_log_add(struct spw_log *log, const struct spw_record *record)
{
    uint8_t *entry;

    int status = make_room(log, spw_record_bytes(record->key_bytes, record->extent_count), &entry);
    if (status)
        return status;
    spw_addition_encode(entry, record);
    log->additions++;
    return 0;
}

int spw_log_remove(struct spw_log *log, uint64_t first_offset)
{
    uint8_t *entry;

    int status = make_room(log, SPW_REMOVAL_BYTES, &entry);
    if (status)
        return status;
    spw_removal_encode(entry, first_offset);
    log->removals++;
    return 0;
}

/* Makes the pages since the beginning of the commit durable. */
static int write_pages(struct spw_log *log)
{
    int status = log->head.used_bytes || log->head.closes ? seal(log) : 0;

    if (status || log->head.number == log->head.commit_start)
        return status;
    status = write_sealed(log);
    return status ? status : spw_store_file_sync(log->file);
}

static int change_halves(struct spw_log *log)
{
    struct spw_header header = log->header;

    header.generation++;
    header.nonce = log->nonce;
    header.snapshot_pages = log->head.number;
    header.snapshot_additions = log->additions;
    int status = write_headers(log, !log->half, &header);
    if (status)
        return status;

    log->header = header;
    log->half = !log->half;
    log->is_anew = false;
    /* Or else damage to the new headers would bring the old index back. */
    return write_headers(log, !log->half, NULL);
}

int spw_log_commit(struct spw_log *log)
{
    int status = write_pages(log);

    if (!status && log->is_anew)
        status = change_halves(log);
    log->can_append = !status;
    return status;
}

int spw_log_close(struct spw_log *log)
{
    if (!log->can_append)
        return 0;
    log->can_append = false;
    log->head.commit_start = log->head.number;
    log->head.closes = true;
    return write_pages(log);
}
