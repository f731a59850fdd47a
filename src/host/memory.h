/* How much ordinary memory this process can still take. */
#ifndef SPW_HOST_MEMORY_H
#define SPW_HOST_MEMORY_H

#include <stdint.h>

#include "base/units.h"

uint64_t spw_machine_available_bytes(void);

/* The lesser of what the machine has available and what the process's cgroups still allow. */
uint64_t spw_memory_available(void);

/* Fails with -ENOMEM, giving both numbers, if `size_bytes` for the option `key` is beyond that. */
int spw_memory_check(const char *key, uint64_t size_bytes);

/* The same, for memory that must come from one NUMA node. A negative `node` means any. */
int spw_memory_check_node(const char *key, uint64_t size_bytes, int node);

/* The same for hugetlb pages, which are set aside already and which few cgroups count. */
int spw_memory_check_hugetlb(const char *key, uint64_t size_bytes);

/* RLIMIT_MEMLOCK, for messages. */
struct spw_size_text spw_memlock_limit(void);

#endif
