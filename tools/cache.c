/* spillway cache: looks into the store of a cache, and changes nothing. */
#include <stdio.h>

#include "base/numbers.h"
#include "command.h"
#include "flags.h"
#include "store/report.h"

enum { FLAG_JSON, FLAG_COUNT };

static const char info_help[] =
    "Usage: spillway cache info STORE [--json]\n\n"
    "Shows a store's size, its namespaces and how many blocks each has. It reads only the\n"
    "index and changes nothing. A store that a cache has open is busy.\n";

static const char check_help[] =
    "Usage: spillway cache check STORE [--json]\n\n"
    "Reads every block of a store, compares its checksum, and adds up the used and the free\n"
    "space. It changes nothing, and exits with 1 if it finds damage. A store that a cache\n"
    "has open is busy.\n";

static bool names_no_store(int status)
{
    return status == -ENOENT || status == -ENOTDIR || status == -ELOOP || status == -ENAMETOOLONG ||
           status == -EMEDIUMTYPE;
}

static int examine(const char *path, bool checks, bool as_json)
{
    struct spw_fallbacks fallbacks = {0};
    struct store_contents contents;
    struct store_verdict verdict;
    struct spw_store *store;

    int status = spw_store_open(&(struct spw_store_request){.path = path}, &fallbacks, &store);
    if (status)
        return command_fail(names_no_store(status) ? EXIT_BAD_INPUT : EXIT_FAILED);

    struct store_report report = {path, &contents, checks ? &verdict : NULL};
    status = store_contents_read(store, checks, &contents);
    if (!status && checks)
        status = store_verify(&contents, &verdict);
    /* Before printing, which may wait for a pager. */
    spw_store_close(store, false);
    if (!status && as_json)
        status = store_report_json(&report);
    else if (!status)
        store_report_text(&report);
    store_contents_free(&contents);
    if (status)
        return command_fail(EXIT_FAILED);
    return checks && !verdict.is_sound ? EXIT_FAILED : EXIT_OK;
}

static int run(int argc, char **argv, bool checks)
{
    struct flag flags[FLAG_COUNT] = {
        [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
    };
    struct command_line line = {.flags = flags, .flag_count = FLAG_COUNT};

    if (flags_parse(argc, argv, &line, NULL))
        return command_fail(EXIT_BAD_INPUT);
    if (line.wants_help) {
        puts(checks ? check_help : info_help);
        flags_print_help(&line);
        return EXIT_OK;
    }
    if (!line.operand) {
        spw_set_error("no store is named; write 'spillway cache %s STORE', with the file of "
                      "cache.path",
                      checks ? "check" : "info");
        return command_fail(EXIT_BAD_INPUT);
    }
    return examine(line.operand, checks, flags[FLAG_JSON].value != NULL);
}

static int run_info(int argc, char **argv)
{
    return run(argc, argv, false);
}

static int run_check(int argc, char **argv)
{
    return run(argc, argv, true);
}

static const struct command actions[] = {
    {"info", run_info, "Show a store's size, namespaces and blocks"},
    {"check", run_check, "Read every block of a store and compare its checksum"},
};

static const struct command_menu menu = {
    .head = "Usage: spillway cache ACTION STORE [FLAGS]",
    .foot = "'spillway cache ACTION --help' lists an action's flags.",
    .noun = "action",
    .commands = actions,
    .count = SPW_COUNT(actions),
};

int command_cache(int argc, char **argv)
{
    return command_choose(&menu, argc, argv);
}
