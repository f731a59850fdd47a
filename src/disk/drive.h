/* One place of disk.path: its file, the engine that serves it, and how it has behaved. */
#ifndef SPW_DISK_DRIVE_H
#define SPW_DISK_DRIVE_H

#include <stdatomic.h>

#include "base/choices.h"
#include "disk/engine.h"
#include "disk/file.h"
#include "disk/hardware.h"

enum spw_drive_state {
    SPW_DRIVE_OK,
    SPW_DRIVE_FAILING, /* its latest write failed, and no drive is left to take over */
    SPW_DRIVE_RETIRED  /* for good: it is read, and written only where no other has room */
};

extern const char *const spw_drive_state_names[];

struct spw_drive {
    struct spw_spill_file file;
    dev_t device;
    struct spw_hardware hardware;
    struct spw_engine *engine;
    enum spw_disk_engine_kind engine_kind;
    uint64_t share;      /* of the stripes, against the other drives' */
    uint64_t most_bytes; /* that its file may grow to */

    struct spw_reuse reuse;
    atomic_int state;
    atomic_uint_least64_t read_bytes, written_bytes, errors;
};

/* Starts the engine that `kind` names, or falls back, and says in `kind` which it is. */
int spw_engine_start(struct spw_engine_request request, enum spw_disk_engine_kind *kind,
                     struct spw_fallbacks *fallbacks, struct spw_engine **engine);

/* The engine's file, and its node if the drive has one, are the drive's and not the request's. */
int spw_drive_open(const char *path, enum spw_disk_engine_kind kind,
                   struct spw_engine_request request, struct spw_fallbacks *fallbacks,
                   struct spw_drive *drive);

/* No I/O may be unfinished. */
void spw_drive_close(struct spw_drive *drive);

/* "the spill file in" or "the device", to go before its path in a message. */
const char *spw_drive_noun(const struct spw_drive *drive);

#endif
