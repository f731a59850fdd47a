/* Faulting memory in ahead of use. */
#ifndef SPW_HOST_POPULATE_H
#define SPW_HOST_POPULATE_H

#include <stdint.h>

#include "base/choices.h"

/*
 * Makes every page of a fresh mapping present and writable, on several threads. Where a store would
 * raise SIGBUS, this fails with -ENOMEM.
 */
int spw_populate(char *base, uint64_t size_bytes, enum spw_pages pages);

#endif
