/* The index on disk: a log in one of the file's two halves. No page of a log is written twice. */
#ifndef SPW_STORE_LOG_H
#define SPW_STORE_LOG_H

#include "store/file.h"

struct spw_log {
    const struct spw_store_file *file;
    /* Of the last commit, but for the namespaces, which the next snapshot takes from here. */
    struct spw_header header;
    unsigned half;
    unsigned sound_headers; /* how many of its copies were found */

    /* Its end is known, and no write has failed or is unfinished. */
    bool can_append;
    bool is_anew; /* the commit under way is a snapshot, into the other half */
    uint64_t nonce;
    struct spw_page_head head; /* of the page being filled */
    uint32_t additions, removals;
    uint8_t *pages; /* sealed ones that are not yet written, then the one being filled */
    uint32_t sealed_count;
};

/* Finds the newest header, unless the file is unfinished. Free it after a failure too. */
int spw_log_open(struct spw_log *log, const struct spw_store_file *file);
void spw_log_free(struct spw_log *log);

/* As the calls of store.h. */
int spw_log_begin(struct spw_log *log, uint64_t entry_bytes, bool *is_anew);
int spw_log_add(struct spw_log *log, const struct spw_record *record);
int spw_log_remove(struct spw_log *log, uint64_t first_offset);
int spw_log_commit(struct spw_log *log);

/* Appends the page that says that the log ends here, if it can append. A snapshot comes next. */
int spw_log_close(struct spw_log *log);

#endif
