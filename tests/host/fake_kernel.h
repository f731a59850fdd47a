/*
 * A machine made to order: its /proc and /sys files, hugetlb pools and NUMA nodes. Ordinary memory
 * and smaps stay real. A fake hugetlb mapping is a file that ends where the pool runs dry, so a
 * store beyond that raises a real SIGBUS.
 */
#ifndef TESTS_HOST_FAKE_KERNEL_H
#define TESTS_HOST_FAKE_KERNEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

enum { FAKE_NODES = 2 };

struct fake_kernel {
    /* How it behaves. Each error is an errno, or 0 to succeed. */
    int mbind_error;
    int move_pages_error;
    int mlock_error;
    int dontfork_error;
    int populate_error;          /* EINVAL is how a kernel before 5.14 answers */
    bool populates_nothing;      /* claims success, so that gigabytes cost nothing */
    bool hugetlb_mmap_fails;     /* whatever the pool's files say */
    uint64_t hugetlb_lost_bytes; /* this much at the end of a hugetlb mapping cannot be had */
    bool last_page_strays;       /* to the other node */
    bool hides_smaps;
    int64_t thp_bytes; /* what smaps shows in transparent huge pages, or -1 for the truth */
    int cpus;
    int populate_quorum; /* populating waits until this many threads have come to do it */

    /* What it saw. */
    int64_t mapped_bytes; /* less those unmapped */
    int bound_node;       /* of the latest mapping, or -1 */
    bool bound_after_populating;
    bool locked_before_populating;
    atomic_int populating_threads;
    _Atomic uint64_t populated_bytes; /* of the latest mapping */
    atomic_int populate_calls;
};

extern struct fake_kernel kernel;

/* A cmocka set-up: 64 GiB over two nodes, one processor, empty pools, no cgroup. */
int fake_kernel_reset(void **state);

/* Creates or replaces a file. */
void fake_file(const char *path, const char *format, ...) SPW_PRINTF(2);
void fake_file_remove(const char *path);

void fake_memory_available(uint64_t bytes);
void fake_node_memory(int node, uint64_t free_bytes, uint64_t cache_bytes);
void fake_pool(uint64_t page_bytes, unsigned free_on_node0, unsigned free_on_node1);

/* Puts the process in the version 2 cgroup /job. */
void fake_cgroup(uint64_t cap_bytes, const char *mount_options);

#endif
