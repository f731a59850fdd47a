#include "pool_peers.h"

#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pool_trials.h"

#define TLS_TUNABLE "glibc.rtld.optional_static_tls"

/* jemalloc needs more static TLS than the loader keeps for dlopen(), unless told at the start. */
static void ensure_static_tls(char **argv)
{
    const char *others = getenv("GLIBC_TUNABLES");
    char *tunables;

    if (others && strstr(others, TLS_TUNABLE))
        return;
    if (asprintf(&tunables, TLS_TUNABLE "=16384:%s", others ? others : "") > 0 &&
        setenv("GLIBC_TUNABLES", tunables, 1) == 0)
        execv("/proc/self/exe", argv);
    give_up("cannot start anew with GLIBC_TUNABLES=" TLS_TUNABLE "=16384");
}

/* dlsym() also searches a library's dependencies, and would pass off glibc's as the peer's. */
static void *find(void *library, const char *file, const char *symbol)
{
    void *address = dlsym(library, symbol);
    Dl_info place;

    if (!address || !dladdr(address, &place) || !strstr(place.dli_fname, file))
        give_up("%s has no %s() of its own", file, symbol);
    return address;
}

static void *load(const char *file, const char *package, struct peer *peer)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);

    if (!library)
        give_up("%s; it comes with the package %s", dlerror(), package);
    peer->malloc = find(library, file, "malloc");
    peer->free = find(library, file, "free");
    return library;
}

static void load_mimalloc(struct peer *peer)
{
    void *library = load("libmimalloc.so", "libmimalloc-dev", peer);
    int (*mi_version)(void) = find(library, "libmimalloc.so", "mi_version");
    int version = mi_version();

    snprintf(peer->name, sizeof peer->name, "mimalloc %d.%d.%d", version / 100, version / 10 % 10,
             version % 10);
}

static void load_jemalloc(struct peer *peer)
{
    void *library = load("libjemalloc.so", "libjemalloc-dev", peer);
    int (*mallctl)(const char *, void *, size_t *, void *, size_t) =
        find(library, "libjemalloc.so", "mallctl");
    const char *version = "";
    size_t version_bytes = sizeof(const char *);

    mallctl("version", &version, &version_bytes, NULL, 0);
    snprintf(peer->name, sizeof peer->name, "jemalloc %.*s", (int)strcspn(version, "-"), version);
}

void peers_load(char **argv, struct peer peers[PEER_COUNT])
{
    ensure_static_tls(argv);
    load_mimalloc(&peers[MIMALLOC]);
    load_jemalloc(&peers[JEMALLOC]);
    load("libc.so.6", "libc6", &peers[GLIBC]);
    snprintf(peers[GLIBC].name, sizeof peers[GLIBC].name, "glibc %s", gnu_get_libc_version());
}
