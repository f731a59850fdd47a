/* A heap that fails on request. */
#ifndef TESTS_SUPPORT_SCARCE_HEAP_H
#define TESTS_SUPPORT_SCARCE_HEAP_H

/*
 * Runs `attempt` with its first allocation failing, then its second, and so on until it has them
 * all. It must give 0 or -ENOMEM. Returns how often it gave that.
 */
long fail_each_allocation(int (*attempt)(void *context), void *context);

#endif
