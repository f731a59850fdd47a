/* Other allocators, loaded side by side so that none replaces this process's malloc(). */
#ifndef BENCH_POOL_PEERS_H
#define BENCH_POOL_PEERS_H

#include <stddef.h>

enum { MIMALLOC, JEMALLOC, GLIBC, PEER_COUNT };

struct peer {
    char name[64]; /* with its version */
    void *(*malloc)(size_t size_bytes);
    void (*free)(void *block);
};

/* May start the program anew with the same arguments, so it comes before any output. */
void peers_load(char **argv, struct peer peers[PEER_COUNT]);

#endif
