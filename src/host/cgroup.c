#include "host/cgroup.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "host/mounts.h"

/* What one version of cgroups calls things. */
struct dialect {
    const char *file_system;
    const char *controller; /* as /proc/self/cgroup lists it; version 2 lists none */
    const char *cap_file;
    const char *usage_file;
    const char *active_cache_label;
    const char *inactive_cache_label;
    const char *inherited_cap_label;
};

enum { VERSIONS = 2 };

static const struct dialect memory_dialects[VERSIONS] = {
    {
        .file_system = "cgroup",
        .controller = "memory",
        .cap_file = "memory.limit_in_bytes",
        .usage_file = "memory.usage_in_bytes",
        .active_cache_label = "total_active_file",
        .inactive_cache_label = "total_inactive_file",
        .inherited_cap_label = "hierarchical_memory_limit",
    },
    {
        .file_system = "cgroup2",
        .cap_file = "memory.max",
        .usage_file = "memory.current",
        .active_cache_label = "active_file",
        .inactive_cache_label = "inactive_file",
    },
};

static const struct dialect hugetlb_2m_dialects[VERSIONS] = {
    {.file_system = "cgroup",
     .controller = "hugetlb",
     .cap_file = "hugetlb.2MB.limit_in_bytes",
     .usage_file = "hugetlb.2MB.usage_in_bytes"},
    {.file_system = "cgroup2", .cap_file = "hugetlb.2MB.max", .usage_file = "hugetlb.2MB.current"},
};

static const struct dialect hugetlb_1g_dialects[VERSIONS] = {
    {.file_system = "cgroup",
     .controller = "hugetlb",
     .cap_file = "hugetlb.1GB.limit_in_bytes",
     .usage_file = "hugetlb.1GB.usage_in_bytes"},
    {.file_system = "cgroup2", .cap_file = "hugetlb.1GB.max", .usage_file = "hugetlb.1GB.current"},
};

static bool list_holds(const char *comma_list, const char *item)
{
    size_t length = strlen(item);

    for (const char *at = strstr(comma_list, item); at; at = strstr(at + 1, item))
        if ((at == comma_list || at[-1] == ',') && (at[length] == ',' || !at[length]))
            return true;
    return false;
}

/* Finds our cgroup among lines such as "4:memory:/jobs/7". */
static bool find_membership(const struct dialect *dialect, char path[static PATH_MAX])
{
    struct spw_kernel_file file = spw_kernel_file_open("/proc/self", "cgroup");
    bool found = false;

    while (!found && spw_kernel_file_next(&file)) {
        char *rest = file.line;

        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        if (rest &&
            (dialect->controller ? list_holds(controllers, dialect->controller) : !*controllers))
            found = snprintf(path, PATH_MAX, "%s", rest) < PATH_MAX;
    }
    spw_kernel_file_close(&file);
    return found;
}

/* What is left of `path` below `root`: "" or "/a/b". NULL if it lies elsewhere. */
static const char *path_below(const char *root, const char *path)
{
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(path, root, length) != 0 || strncmp(path + length, "/../", 4) == 0)
        return NULL;

    const char *rest = path + length;
    if (strcmp(rest, "/") == 0)
        return "";
    return *rest == '/' || !*rest ? rest : NULL;
}

static void measure(const struct dialect *dialect, struct spw_cgroup *cgroup)
{
    const char *directory = cgroup->directory;
    uint64_t cap_bytes = spw_kernel_number(directory, dialect->cap_file, NULL, UINT64_MAX);
    uint64_t used_bytes = spw_kernel_number(directory, dialect->usage_file, NULL, 0);
    uint64_t cache_bytes = 0;

    if (dialect->active_cache_label)
        cache_bytes = spw_kernel_number(directory, "memory.stat", dialect->active_cache_label, 0) +
                      spw_kernel_number(directory, "memory.stat", dialect->inactive_cache_label, 0);
    /* This covers the ancestors that a container cannot see. */
    if (dialect->inherited_cap_label)
        cap_bytes = spw_min(cap_bytes, spw_kernel_number(directory, "memory.stat",
                                                         dialect->inherited_cap_label, UINT64_MAX));
    cgroup->cap_bytes = cap_bytes;
    cgroup->room_bytes = cap_bytes == UINT64_MAX
                             ? UINT64_MAX
                             : spw_excess(cap_bytes, spw_excess(used_bytes, cache_bytes));
}

/* Climbs from our cgroup to the top of what this mount shows. */
static void climb(const struct dialect *dialect, const struct spw_mount *mount, const char *path,
                  struct spw_cgroup *tightest)
{
    struct spw_cgroup cgroup = {
        .cap_file = dialect->cap_file,
        .counts_hugetlb = list_holds(mount->options, "memory_hugetlb_accounting"),
    };
    const char *below = path_below(mount->root, path);
    if (!below || snprintf(cgroup.directory, PATH_MAX, "%s%s", mount->point, below) >= PATH_MAX)
        return;

    for (;;) {
        measure(dialect, &cgroup);
        /* On a tie the ancestor is the one that sets the cap. */
        if (cgroup.room_bytes <= tightest->room_bytes)
            *tightest = cgroup;

        char *last_slash = strrchr(cgroup.directory + strlen(mount->point), '/');
        if (!last_slash)
            return;
        *last_slash = '\0';
    }
}

static void search_mounts(const struct dialect *dialect, const char *path,
                          struct spw_cgroup *tightest)
{
    struct spw_kernel_file file = spw_mounts_open();
    struct spw_mount mount;

    while (spw_mounts_next(&file, &mount))
        if (strcmp(mount.file_system, dialect->file_system) == 0 &&
            (!dialect->controller || list_holds(mount.options, dialect->controller)))
            climb(dialect, &mount, path, tightest);
    spw_kernel_file_close(&file);
}

static void find_tightest(const struct dialect *dialects, struct spw_cgroup *tightest)
{
    char path[PATH_MAX];

    *tightest = (struct spw_cgroup){.cap_bytes = UINT64_MAX, .room_bytes = UINT64_MAX};
    for (size_t i = 0; i < VERSIONS; i++)
        if (find_membership(&dialects[i], path))
            search_mounts(&dialects[i], path, tightest);
}

void spw_cgroup_find_tightest(struct spw_cgroup *tightest)
{
    find_tightest(memory_dialects, tightest);
}

void spw_cgroup_find_tightest_hugetlb(uint64_t page_bytes, struct spw_cgroup *tightest)
{
    find_tightest(page_bytes == SPW_GIB ? hugetlb_1g_dialects : hugetlb_2m_dialects, tightest);
}
