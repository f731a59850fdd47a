/* What containers do to a process. It cannot be undone, so use these in a child. */
#ifndef TESTS_SUPPORT_SANDBOX_H
#define TESTS_SUPPORT_SANDBOX_H

#include <stdint.h>

/* Makes a system call fail with `error` from now on. */
void deny_system_call(int number, int error);

/* Lowers a limit. For RLIMIT_MEMLOCK, also gives up the capability that would override it. */
void limit_resource(int resource, uint64_t limit);

#endif
