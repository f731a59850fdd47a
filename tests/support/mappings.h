/* What the kernel says of this process's mappings. */
#ifndef TESTS_SUPPORT_MAPPINGS_H
#define TESTS_SUPPORT_MAPPINGS_H

#include <stdbool.h>

/* What follows `label` in the entry of smaps that holds the address, until the next call. */
const char *mapping_field(const void *address, const char *label);

bool is_mapped(void *page);

/* Looking in a child cannot tell: ThreadSanitizer starts a thread there, which may fill the gap. */
bool is_kept_from_children(const void *address);

#endif
