/* What a manager needs to reach the caller's files. It sets that up when the first is lent. */
#ifndef SPW_MANAGER_FILES_H
#define SPW_MANAGER_FILES_H

#include <pthread.h>

#include "disk/lent.h"
#include "manager/bounce.h"

struct spw_file_access {
    pthread_mutex_t lock;
    struct spw_engine *engine; /* only if the disk tier has none to share */
    struct spw_bounce reading, writing;
    struct spw_reuse reuse;
};

/* Opens the file, and gives it an engine. Thread-safe. Closing it is allowed after a failure. */
int spw_manager_open_file(struct spw_manager *manager, struct spw_lent_file *file);

/* Only gives an engine, to an aligned file that its owner opens and closes. Thread-safe. */
int spw_manager_adopt_file(struct spw_manager *manager, struct spw_lent_file *file);

/* No transfer may be unfinished, and the device is still open. */
void spw_manager_end_file_access(struct spw_manager *manager);

#endif
