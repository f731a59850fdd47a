/*
 * The machine that boot.sh emulates. Nodes 0 and 1 each have the CPU of their number and a pool of
 * 2 MiB pages, and node 1 has one page of 1 GiB. A program that links this ends at once elsewhere.
 */
#ifndef TESTS_VM_GUEST_H
#define TESTS_VM_GUEST_H

#include "command/process.h"
#include "runtime/replaying.h"

/* NVMe drives, each with a poll queue. */
#define PLAIN "/drives/plain"           /* 512-byte blocks, on no known node */
#define NODE1 "/drives/node1"           /* 4096-byte blocks, on node 1 */
#define SLOW "/drives/slow"             /* reads 4 MiB/s */
#define UNREADABLE "/drives/unreadable" /* cannot read the sector at BAD_OFFSET */
#define UNWRITABLE "/drives/unwritable" /* cannot write it */

#define DRIVE_BYTES (64 * SPW_MIB)
#define BAD_OFFSET (5 * SPW_MIB)
enum { POOL_PAGES = 16 };

/* Fails the test unless the command succeeds. Gives its output, valid until the next call. */
const char *shell(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeros what a signature or a label could lie in. */
void erase_drive(const char *drive);

/* Erases it, and formats it with the command. */
void format_drive(const char *drive);

/* Makes ext4 on it and mounts that on /mnt, until the test ends. */
void mount_ext4(const char *drive);

/* Sets the size of a node's pool of 2 MiB pages, until the test ends. */
void resize_pool(int node, int page_count);

/* 12 MiB of state, each tensor of which is read and rewritten in each iteration. */
#define WORKLOAD_BYTES (12 * SPW_MIB)
#define WORKLOAD_TRACE "/tmp/workload.trace"

/* The workload on a manager of its own, whose 4 MiB of host leave most of it to the disk. */
struct job {
    spw_manager *manager;
    struct replay replay;
    char log[4096];
};

/* Takes further settings as make_options() does. The job lasts until end_job() or the test ends. */
struct job *start_job(const char *format, ...) __attribute__((format(printf, 1, 2)));
void end_job(struct job *job);

/* Likewise, but leaves it to the caller to open the replay, which loads the tensors. */
struct job *plan_job(const char *settings);

uint64_t drive_number(const struct job *job, int drive, const char *name);

/* Puts the machine back as it was booted, but for what the drives hold. */
int tidy_guest(void **state);
#define guest_test(function) cmocka_unit_test_teardown(function, tidy_guest)

#endif
