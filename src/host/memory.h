/* How much ordinary memory this process can still take. */
#ifndef SPW_HOST_MEMORY_H
#define SPW_HOST_MEMORY_H

#include <stdint.h>

/* The lesser of what the machine has available and what the process's cgroups still allow. */
uint64_t spw_memory_available(void);

/* Fails with -ENOMEM, giving both numbers, if `size_bytes` for the option `key` is beyond that. */
int spw_memory_check(const char *key, uint64_t size_bytes);

#endif
