#include "base/choices.h"

#include <stddef.h>

const char *const spw_device_kind_names[] = {"auto", "cuda", "emulated", "none", NULL};
const char *const spw_pages_names[] = {"auto", "1g", "2m", "thp", "4k", NULL};
const char *const spw_disk_engine_names[] = {"auto", "io_uring", "threads", NULL};
const char *const spw_duplex_names[] = {"auto", "full", "half", NULL};
const char *const spw_zero_copy_names[] = {"always", "auto", "never", NULL};
const char *const spw_eviction_names[] = {"auto", "lru", NULL};
const char *const spw_policy_names[] = {"overlap", "serial", NULL};
const char *const spw_layout_algorithm_names[] = {"auto", "bump", "groups", "greedy", NULL};
