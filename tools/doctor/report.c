#include "doctor/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

enum { LABEL_COLUMNS = 10, FIX_LABEL_COLUMNS = 12, PAGE_COLUMNS = 100 };

/* Paths and model names may hold anything, and must not drive the terminal. */
static void put_text(const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++)
        putchar((unsigned char)text[i] < ' ' || text[i] == 0x7f ? '?' : text[i]);
}

SPW_PRINTF(1) static void say(const char *format, ...)
{
    char text[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    put_text(text, strlen(text));
}

static void start_row(const char *label, size_t index)
{
    printf("%-*s", LABEL_COLUMNS, index ? "" : label);
}

static void say_probe(const char *what, enum probe probe)
{
    if (probe != PROBE_UNTRIED)
        say(", %s %s", what, probe == PROBE_WORKS ? "works" : "FAILS");
}

static void say_node(int node)
{
    if (node != SPW_NO_NODE)
        say(", node %d", node);
}

static void print_gpus(const struct gpus *gpus)
{
    if (!gpus->list.count) {
        start_row("GPUs", 0);
        say("none: %s", gpus->cuda_error);
        putchar('\n');
    }
    for (size_t i = 0; i < gpus->list.count; i++) {
        const struct gpu *gpu = &gpus->list.items[i];

        start_row("GPUs", i);
        say("%zu: %s, %s", i, gpu->name, SPW_SIZE(gpu->total_bytes));
        if (gpu->opens == PROBE_WORKS)
            say(" (%s free)", SPW_SIZE(gpu->free_bytes));
        say(", PCI %s", gpu->pci_id);
        say_node(gpu->node);
        if (gpu->link.width)
            say(", x%u of x%u at %g of %g GT/s", gpu->link.width, gpu->link.max_width,
                gpu->link.speed, gpu->link.max_speed);
        say_probe("pinning", gpu->registers);
        puts(gpu->opens == PROBE_FAILS ? ", UNUSABLE" : "");
    }
}

static void print_nodes(const struct checkup *checkup)
{
    static const char *const page_names[POOL_SIZES] = {"2 MiB", "1 GiB"};

    for (size_t i = 0; i < checkup->nodes.count; i++) {
        const struct node *node = &checkup->nodes.items[i];

        start_row("Nodes", i);
        say("%d: %s of %s available", node->id, SPW_SIZE(node->available_bytes),
            SPW_SIZE(node->total_bytes));
        if (node->cpus[0])
            say(", CPUs %s", node->cpus);
        say_probe("mbind", probe_of(!node->bind_error));
        putchar('\n');
    }
    for (size_t i = 0; i < checkup->nodes.count; i++) {
        const struct node *node = &checkup->nodes.items[i];

        start_row("Hugetlb", i);
        say("node %d:", node->id);
        for (int size = 0; size < POOL_SIZES; size++) {
            const struct spw_hugetlb_pool *pool = &node->pools[size];

            if (pool->exists)
                say(" %" PRIu64 " of %s of %s free", pool->free_count,
                    SPW_COUNTED(pool->total_count, "page"), page_names[size]);
            else
                say(" no pages of %s", page_names[size]);
            putchar(size + 1 < POOL_SIZES ? ',' : '\n');
        }
    }
}

static struct spw_size_text limit_text(uint64_t limit_bytes)
{
    return limit_bytes == NO_LIMIT ? (struct spw_size_text){"unlimited"}
                                   : spw_format_size(limit_bytes);
}

static void print_memory(const struct checkup *checkup)
{
    const struct memory *memory = &checkup->memory;
    const struct limits *limits = &checkup->limits;

    start_row("THP", 0);
    if (memory->thp_enabled[0])
        say("%s, defrag %s", memory->thp_enabled, memory->thp_defrag);
    else
        say("no settings");
    say_probe("a huge page", memory->thp);
    putchar('\n');

    start_row("Cgroup", 0);
    if (has_cap(&memory->cgroup))
        say("%s left of %s, in %s", SPW_SIZE(memory->cgroup.room_bytes),
            SPW_SIZE(memory->cgroup.cap_bytes), memory->cgroup.directory);
    else
        say("no memory cap");
    putchar('\n');

    start_row("Limits", 0);
    say("file size %s, memlock %s%s", limit_text(limits->file_size_bytes).text,
        limit_text(limits->memlock_bytes).text, limits->is_exempt ? " (exempt)" : "");
    say_probe("mlock", limits->locks);
    putchar('\n');

    start_row("io_uring", 0);
    if (checkup->rings.error)
        say("FAILS: %s", spw_errno_text(checkup->rings.error));
    else
        say("works");
    say_probe("registering buffers", limits->registers);
    say_probe("SQPOLL", checkup->rings.sqpoll);
    putchar('\n');
}

static void print_drives(const struct checkup *checkup)
{
    if (!checkup->drives.count) {
        start_row("Drives", 0);
        puts("none that sysfs shows");
    }
    for (size_t i = 0; i < checkup->drives.count; i++) {
        const struct drive *drive = &checkup->drives.items[i];
        const struct spw_hardware *hardware = &drive->hardware;

        start_row("Drives", i);
        say("%s: %s%s%s", hardware->name, hardware->model, hardware->model[0] ? ", " : "",
            SPW_SIZE(drive->size_bytes));
        say_node(hardware->node);
        say(", %spoll queues, %s", hardware->has_poll_queues ? "" : "no ",
            drive->mounts.count ? "mounted at" : "not mounted");
        for (size_t j = 0; j < drive->mounts.count; j++)
            say(" %s", drive->mounts.items[j].point);
        putchar('\n');
    }
}

static void print_place(const struct place *place)
{
    say("%s: ", place->path);
    if (place->error) {
        say("UNUSABLE");
        return;
    }
    say("%s", place->is_raw           ? "labelled device"
              : place->file_system[0] ? place->file_system
                                      : "directory");
    if (place->hardware.name[0])
        say(" on %s", place->hardware.name);
    say_node(place->hardware.node);
    say(", %s free", SPW_SIZE(place->free_bytes));
    say_probe("O_DIRECT", place->direct);
    say_probe("fallocate", place->preallocates);
    if (place->iopoll != PROBE_UNTRIED)
        say(place->iopoll == PROBE_WORKS ? ", IOPOLL works" : ", no IOPOLL");
}

static void print_tiers(const struct checkup *checkup)
{
    const struct spw_arena_request *arena = &checkup->arena;

    for (size_t i = 0; i < checkup->paths.count; i++) {
        start_row("Spills", i);
        print_place(&checkup->places[i]);
        puts(checkup->uses_disk ? "" : " (not used)");
    }
    if (!arena->size_bytes)
        return;
    start_row("Arena", 0);
    say("%s, %s pages", SPW_SIZE(arena->size_bytes), spw_pages_names[arena->pages]);
    say_node(arena->node);
    puts(checkup->has_config ? "" : " (the default)");
}

/* Breaks lines between words, from the column after a label. */
static void print_paragraph(const char *text, size_t column)
{
    for (const char *word = text; *word; word += *word == ' ') {
        size_t length = strcspn(word, " ");

        if (column + 1 + length > PAGE_COLUMNS && word != text)
            column = (size_t)printf("\n%*s", LABEL_COLUMNS - 1, "") - 1;
        putchar(' ');
        put_text(word, length);
        column += 1 + length;
        word += length;
    }
    putchar('\n');
}

static bool has_fix(const struct finding *finding, const struct fix *fix)
{
    for (size_t i = 0; finding && i < finding->fixes.count; i++)
        if (!strcmp(finding->fixes.items[i].text, fix->text))
            return true;
    return false;
}

/* A fix stays on one line, however long, so that it can be pasted. */
static void print_finding(const struct finding *finding, const struct finding *previous)
{
    static const char *const labels[FIX_KINDS] = {
        "look:", "now:", "for good:", "systemd:", "docker:", "set:", "or set:"};
    bool has_repeated = false;

    putchar('\n');
    start_row(finding->severity == SEVERITY_PROBLEM ? "PROBLEM" : "warning", 0);
    print_paragraph(finding->message, LABEL_COLUMNS + (size_t)printf("[%s]", finding->topic));
    for (size_t i = 0; i < finding->fixes.count; i++) {
        const struct fix *fix = &finding->fixes.items[i];

        if (fix->kind != FIX_ALTERNATIVE && has_fix(previous, fix)) {
            if (!has_repeated)
                printf("%*s(as above)\n", FIX_LABEL_COLUMNS + 1, "");
            has_repeated = true;
            continue;
        }
        printf("%*s ", FIX_LABEL_COLUMNS, labels[fix->kind]);
        put_text(fix->text, strlen(fix->text));
        putchar('\n');
    }
}

static void print_verdict(const struct checkup *checkup)
{
    static const char *const verdicts[] = {
        [VERDICT_NONE] = "That is for the defaults; give --config to check yours.",
        [VERDICT_OPENS] = "This config opens in strict mode.",
        [VERDICT_REFUSED] = "This config does NOT open in strict mode.",
        [VERDICT_BAD_CONFIG] = "This config is NOT valid.",
    };
    size_t problems = findings_count(&checkup->findings, SEVERITY_PROBLEM, NULL);
    size_t warnings = findings_count(&checkup->findings, SEVERITY_WARNING, NULL);

    printf("\n%s, %s. %s\n", SPW_COUNTED(problems, "problem"), SPW_COUNTED(warnings, "warning"),
           verdicts[checkup->verdict]);
}

void checkup_print(const struct checkup *checkup)
{
    const struct finding *previous = NULL;

    print_gpus(&checkup->gpus);
    print_nodes(checkup);
    print_memory(checkup);
    print_drives(checkup);
    print_tiers(checkup);
    for (enum severity severity = SEVERITY_PROBLEM; severity <= SEVERITY_WARNING; severity++)
        for (size_t i = 0; i < checkup->findings.list.count; i++) {
            const struct finding *finding = &checkup->findings.list.items[i];

            if (finding->severity == severity) {
                print_finding(finding, previous);
                previous = finding;
            }
        }
    print_verdict(checkup);
}
