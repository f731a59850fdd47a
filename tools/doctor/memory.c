/* Whether the arena finds its pages: hugetlb pools, transparent huge pages, and room. */
#include "host/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "doctor/checkup.h"
#include "doctor/shell.h"
#include "doctor/sysfs.h"
#include "host/pages.h"

/* What a raised cgroup cap leaves for the process itself, beside its arena. */
#define CGROUP_SPARE_BYTES (256 * SPW_MIB)

/* From such as "always [madvise] never". */
static void read_thp_choice(const char *name, char *choice, size_t room)
{
    struct sysfs_line line = sysfs_line(SPW_THP_DIRECTORY, name);
    const char *start = strchr(line.text, '[');

    if (start)
        snprintf(choice, room, "%.*s", (int)strcspn(start + 1, "]"), start + 1);
}

static enum probe try_thp(void)
{
    struct spw_arena_request request = {spw_page_bytes(SPW_PAGES_THP), SPW_PAGES_THP, SPW_NO_NODE,
                                        false};
    struct spw_fallbacks fallbacks = {0};
    struct spw_arena arena;

    if (spw_arena_open(&request, &fallbacks, &arena))
        return PROBE_UNTRIED;
    enum probe result = probe_of(arena.huge_bytes);
    spw_arena_close(&arena);
    return result;
}

void prescribe_thp(struct checkup *checkup)
{
    const struct memory *memory = &checkup->memory;
    struct findings *findings = &checkup->findings;

    if (!strcmp(memory->thp_enabled, "never"))
        prescribe_sysfs(findings, SPW_THP_DIRECTORY "/enabled", "madvise", "thp-enabled");
    if (!strcmp(memory->thp_defrag, "never") || !strcmp(memory->thp_defrag, "defer"))
        prescribe_sysfs(findings, SPW_THP_DIRECTORY "/defrag", "madvise", "thp-defrag");
    else if (memory->thp_enabled[0] && strcmp(memory->thp_enabled, "never") != 0)
        prescribe(findings, FIX_NOW, "echo 1 | sudo tee /proc/sys/vm/compact_memory");
    prescribe(findings, FIX_ALTERNATIVE, "host.pages = 4k");
}

static void prescribe_smaller_arena(struct checkup *checkup, enum fix_kind kind,
                                    uint64_t room_bytes)
{
    uint64_t size_bytes = spw_round_down(room_bytes / 10 * 9, 2 * SPW_MIB);

    if (size_bytes)
        prescribe(&checkup->findings, kind, "host.size = %" PRIu64 "M", size_bytes / SPW_MIB);
}

/* Returns the new cap. */
static uint64_t prescribe_cap(struct checkup *checkup, const struct spw_cgroup *cgroup,
                              uint64_t size_bytes)
{
    uint64_t cap_bytes =
        spw_round_up(cgroup->cap_bytes + size_bytes - cgroup->room_bytes, 2 * SPW_MIB);

    prescribe(&checkup->findings, FIX_NOW, "echo %" PRIu64 " | sudo tee %s/%s", cap_bytes,
              SHELL(cgroup->directory), cgroup->cap_file);
    return cap_bytes;
}

static void judge_cgroup(struct checkup *checkup, uint64_t size_bytes)
{
    const struct spw_cgroup *cgroup = &checkup->memory.cgroup;
    struct findings *findings = &checkup->findings;

    if (size_bytes <= cgroup->room_bytes)
        return;
    diagnose(findings, SEVERITY_PROBLEM, "host.size",
             "the arena needs %s, but the cgroup %s has %s left of its cap of %s",
             SPW_SIZE(size_bytes), cgroup->directory, SPW_SIZE(cgroup->room_bytes),
             SPW_SIZE(cgroup->cap_bytes));

    uint64_t cap_mib = prescribe_cap(checkup, cgroup, size_bytes + CGROUP_SPARE_BYTES) / SPW_MIB;
    const char *unit = basename(cgroup->directory), *type = strrchr(unit, '.');
    if (type && (!strcmp(type, ".service") || !strcmp(type, ".slice")))
        prescribe(findings, FIX_PERSISTENT, "sudo systemctl set-property %s MemoryMax=%" PRIu64 "M",
                  SHELL(unit), cap_mib);
    else
        prescribe(findings, FIX_CONTAINER, "--memory %" PRIu64 "m", cap_mib);
    prescribe_smaller_arena(checkup, FIX_ALTERNATIVE, cgroup->room_bytes);
}

/* Ordinary memory where the arena would lie, whatever the cgroups allow. */
static uint64_t room_bytes(const struct checkup *checkup)
{
    int node = checkup->arena.node;

    return spw_min(checkup->memory.available_bytes,
                   node == SPW_NO_NODE ? UINT64_MAX : spw_node_available_bytes(node));
}

struct owner {
    char text[32];
};

static struct owner owner_of(int node)
{
    struct owner owner = {"the machine"};

    if (node != SPW_NO_NODE)
        snprintf(owner.text, sizeof owner.text, "node %d", node);
    return owner;
}

/* `pooled_bytes` are free hugetlb pages that the arena could use. */
static bool judge_room(struct checkup *checkup, uint64_t size_bytes, uint64_t pooled_bytes)
{
    uint64_t most_bytes = room_bytes(checkup) + pooled_bytes;

    if (size_bytes <= most_bytes)
        return true;
    diagnose(&checkup->findings, SEVERITY_PROBLEM, "host.size",
             "the arena needs %s, but %s has %s available", SPW_SIZE(size_bytes),
             owner_of(checkup->arena.node).text, SPW_SIZE(most_bytes));
    prescribe(&checkup->findings, FIX_INSPECT, "ps -eo rss,pid,comm --sort -rss | head");
    prescribe_smaller_arena(checkup, FIX_SETTING, most_bytes);
    return false;
}

static void prescribe_ordinary_pages(struct checkup *checkup)
{
    prescribe(&checkup->findings, FIX_ALTERNATIVE, "host.pages = %s",
              checkup->memory.thp == PROBE_WORKS ? "thp" : "4k");
}

static void report_pool(struct checkup *checkup, enum spw_pages pages, uint64_t page_count)
{
    struct findings *findings = &checkup->findings;
    uint64_t page_bytes = spw_page_bytes(pages);
    int node = checkup->arena.node;
    struct spw_hugetlb_pool pool = spw_hugetlb_pool(page_bytes, node);
    char path[sizeof pool.directory + 16], count[24], name[48];

    if (!pool.exists) {
        diagnose(findings, SEVERITY_PROBLEM, "host.pages", "%s has no hugetlb pages of %s",
                 owner_of(node).text, SPW_SIZE(page_bytes));
        prescribe_ordinary_pages(checkup);
        return;
    }
    /* No pool can be made that large, and the size that does fit needs another count. */
    if (!judge_room(checkup, page_count * page_bytes, pool.free_count * page_bytes))
        return;

    snprintf(count, sizeof count, "%" PRIu64, pool.total_count + page_count - pool.free_count);
    snprintf(path, sizeof path, "%s/nr_hugepages", pool.directory);
    snprintf(name, sizeof name, node == SPW_NO_NODE ? "hugepages-%s" : "hugepages-%s-node%d",
             spw_pages_names[pages], node);
    diagnose(findings, SEVERITY_PROBLEM, "host.pages",
             "the arena needs %s of %s, and %s has %" PRIu64 " free of %" PRIu64 "%s",
             SPW_COUNTED(page_count, "hugetlb page"), SPW_SIZE(page_bytes), owner_of(node).text,
             pool.free_count, pool.total_count,
             pages == SPW_PAGES_1G ? "; the kernel may find such pages only at boot" : "");
    prescribe_sysfs(findings, path, count, name);
    prescribe_ordinary_pages(checkup);
}

static void judge_hugetlb(struct checkup *checkup, enum spw_pages wanted)
{
    const struct spw_arena_request *arena = &checkup->arena;
    enum spw_pages pages = wanted;
    struct spw_cgroup cgroup;

    if (spw_arena_would_try(arena, SPW_PAGES_1G) &&
        !spw_hugetlb_check(SPW_GIB, spw_divide_up(arena->size_bytes, SPW_GIB), arena->node))
        pages = SPW_PAGES_1G;

    uint64_t page_bytes = spw_page_bytes(pages);
    uint64_t size_bytes = spw_round_up(arena->size_bytes, page_bytes);
    checkup->memory.mapped_bytes = size_bytes;
    if (spw_hugetlb_check(page_bytes, size_bytes / page_bytes, arena->node))
        report_pool(checkup, pages, size_bytes / page_bytes);
    if (checkup->memory.cgroup.counts_hugetlb)
        judge_cgroup(checkup, size_bytes);

    spw_cgroup_find_tightest_hugetlb(page_bytes, &cgroup);
    if (size_bytes <= cgroup.room_bytes)
        return;
    diagnose(&checkup->findings, SEVERITY_PROBLEM, "host.pages",
             "the arena needs %s in hugetlb pages of %s, but the cgroup %s has %s left of its cap "
             "of %s on those",
             SPW_SIZE(size_bytes), SPW_SIZE(page_bytes), cgroup.directory,
             SPW_SIZE(cgroup.room_bytes), SPW_SIZE(cgroup.cap_bytes));
    prescribe_cap(checkup, &cgroup, size_bytes);
    prescribe_ordinary_pages(checkup);
}

int examine_memory(struct checkup *checkup)
{
    struct memory *memory = &checkup->memory;

    memory->available_bytes = spw_machine_available_bytes();
    spw_cgroup_find_tightest(&memory->cgroup);
    read_thp_choice("enabled", memory->thp_enabled, sizeof memory->thp_enabled);
    read_thp_choice("defrag", memory->thp_defrag, sizeof memory->thp_defrag);
    memory->thp = try_thp();
    if (!checkup->arena.size_bytes)
        return 0;

    enum spw_pages wanted = spw_arena_wanted_pages(&checkup->arena);
    if (spw_pages_are_hugetlb(wanted)) {
        judge_hugetlb(checkup, wanted);
        return 0;
    }
    uint64_t size_bytes = spw_round_up(checkup->arena.size_bytes, spw_page_bytes(wanted));
    memory->mapped_bytes = size_bytes;
    judge_room(checkup, size_bytes, 0);
    judge_cgroup(checkup, size_bytes);
    if (wanted == SPW_PAGES_THP && memory->thp == PROBE_FAILS) {
        diagnose(
            &checkup->findings, SEVERITY_PROBLEM, "host.pages",
            "the arena is to have transparent huge pages, and the kernel gave none in a trial");
        prescribe_thp(checkup);
    }
    return 0;
}
