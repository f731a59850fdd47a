/* Faulting memory in ahead of use. */
#ifndef SPW_HOST_POPULATE_H
#define SPW_HOST_POPULATE_H

#include <stdint.h>

/*
 * Makes every page of a fresh mapping present and writable, on several threads. `page_bytes` is
 * the least that one fault brings in. Where a store would raise SIGBUS, this fails with -ENOMEM.
 */
int spw_populate(char *base, uint64_t size_bytes, uint64_t page_bytes);

#endif
