/* Tensors that need room at once: their sum, and the largest of them, to name in a message. */
#ifndef SPW_PLAN_ROSTER_H
#define SPW_PLAN_ROSTER_H

#include <stddef.h>
#include <stdint.h>

/* Few and short enough to leave room in a message for the remedy. */
enum { SPW_ROSTER_NAMES = 6, SPW_ROSTER_NAME_BYTES = 72 };

struct spw_roster_entry {
    const char *name;
    uint64_t size_bytes;
};

/* All zero is empty. It keeps the names' pointers. */
struct spw_roster {
    size_t count;
    uint64_t size_bytes;
    struct spw_roster_entry largest[SPW_ROSTER_NAMES];
};

/* Of equal sizes, the first to be added comes first. */
void spw_roster_add(struct spw_roster *roster, const char *name, uint64_t size_bytes);

struct spw_roster_text {
    char text[SPW_ROSTER_NAMES * (SPW_ROSTER_NAME_BYTES + 32) + 32];
};

/* Such as "'w' 2 MiB, 't' 1 MiB and 3 more". */
struct spw_roster_text spw_roster_text(const struct spw_roster *roster);

#endif
