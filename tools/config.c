/* spillway config: every option's value, and where it came from. */
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "command.h"
#include "config/cell.h"
#include "config/sources.h"
#include "json.h"

/* A longer value, such as a list of drives, pushes only its own row out of line. */
enum { MOST_VALUE_COLUMNS = 32 };

static const struct flag json_flag = {"json", NULL, "Print them as one JSON object.", NULL, NULL};

static void print_help(const struct command_line *line)
{
    puts("Usage: spillway config [--config FILE] [--json] [OPTIONS]\n\n"
         "Shows the value that each option has with this file, environment and flags,\n"
         "where that came from, and what it overrides. It opens no tier, so 'auto' stays\n"
         "'auto'.\n");
    flags_print_help(line);
    flags_print_options_help(line);
}

static const char *shown_value(const struct sources *sources, enum source source,
                               const struct spw_option *option)
{
    const char *value = source_value(sources, source, option);

    return *value ? value : "(unset)";
}

static void print_row(const struct sources *sources, const struct spw_option *option,
                      size_t key_columns, size_t value_columns)
{
    enum source winner = source_in_force(sources, option);
    const char *separator = ", overrides ";

    cell_print(stdout, option->key, key_columns + 2);
    cell_print(stdout, shown_value(sources, winner, option), value_columns);
    fputs("  ", stdout);
    cell_print(stdout, source_place(sources, winner, option).text, 0);
    for (int loser = (int)winner - 1; loser > SOURCE_DEFAULT; loser--) {
        if (!source_value(sources, (enum source)loser, option))
            continue;
        fputs(separator, stdout);
        cell_print(stdout, shown_value(sources, (enum source)loser, option), 0);
        fputs(" from ", stdout);
        cell_print(stdout, source_place(sources, (enum source)loser, option).text, 0);
        separator = " and ";
    }
    putchar('\n');
}

static void print_table(const struct sources *sources)
{
    size_t key_columns = 0, value_columns = 0;

    for (size_t i = 0; i < SPW_OPTION_COUNT; i++) {
        const struct spw_option *option = &spw_option_table[i];
        size_t columns =
            cell_columns(shown_value(sources, source_in_force(sources, option), option));

        key_columns = spw_max(key_columns, cell_columns(option->key));
        if (columns <= MOST_VALUE_COLUMNS)
            value_columns = spw_max(value_columns, columns);
    }
    printf("%-*s  %-*s  From\n", (int)key_columns, "Key", (int)value_columns, "Value");
    for (size_t i = 0; i < SPW_OPTION_COUNT; i++)
        print_row(sources, &spw_option_table[i], key_columns, value_columns);
}

static json_t *source_json(const struct sources *sources, enum source source,
                           const struct spw_option *option)
{
    json_t *object = json_object();

    report_put(&object, "value", report_string(source_value(sources, source, option)));
    report_put(&object, "source", json_string(source_names[source]));
    if (source == SOURCE_FILE) {
        report_put(&object, "file", report_string(sources->path));
        report_put(&object, "line", report_whole(sources->line_numbers[option - spw_option_table]));
    } else if (source != SOURCE_DEFAULT) {
        report_put(&object, source == SOURCE_FLAG ? "flag" : "variable",
                   json_string(source_place(sources, source, option).text));
    }
    return object;
}

static json_t *option_json(const struct sources *sources, const struct spw_option *option)
{
    enum source winner = source_in_force(sources, option);
    json_t *object = source_json(sources, winner, option), *losers = json_array();

    for (int loser = (int)winner - 1; loser > SOURCE_DEFAULT; loser--)
        if (source_value(sources, (enum source)loser, option))
            report_append(&losers, source_json(sources, (enum source)loser, option));
    report_put(&object, "default", json_string(option->default_value));
    report_put(&object, "overrides", losers);
    return object;
}

static int print_json(const struct sources *sources)
{
    json_t *object = json_object();

    for (size_t i = 0; i < SPW_OPTION_COUNT; i++)
        report_put(&object, spw_option_table[i].key, option_json(sources, &spw_option_table[i]));
    return report_print_object(object);
}

static int read_file(const char *path, struct sources *sources)
{
    struct spw_ini_outline outline = {0};
    spw_options options = {0};

    int status = spw_ini_read(path, NULL, 0, &options, &outline);
    if (!status)
        status = sources_add_file(sources, path, &options, &outline);
    spw_options_clear(&options);
    free(outline.items);
    return status;
}

int command_config(int argc, char **argv)
{
    struct flag json = json_flag;
    struct command_line line = {.flags = &json, .flag_count = 1};
    struct option_flags given = {0};
    struct sources sources = {0};

    if (flags_collect(argc, argv, &line, &given))
        return command_fail(EXIT_BAD_INPUT);
    if (line.wants_help) {
        print_help(&line);
        return EXIT_OK;
    }
    if (line.operand) {
        spw_set_error("unexpected argument %s; name a file with --config", SPW_QUOTE(line.operand));
        return command_fail(EXIT_BAD_INPUT);
    }

    int exit_status = EXIT_OK;
    if ((given.config_path && read_file(given.config_path, &sources)) ||
        sources_add_overrides(&sources, &given))
        exit_status = command_fail(EXIT_BAD_INPUT);
    else if (!json.value)
        print_table(&sources);
    else if (print_json(&sources))
        exit_status = command_fail(EXIT_FAILED);
    sources_free(&sources);
    return exit_status;
}
