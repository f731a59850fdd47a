/* spillway options: the reference page, made from the library's table. */
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "command.h"
#include "spillway.h"

static const char introduction[] =
    "# Options\n\n"
    "`spillway options` prints this page. Each key can be set in four ways; a later one wins.\n\n"
    "| Where | For `host.size` |\n"
    "|---|---|\n"
    "| INI file: `--config FILE`, or `spw_options_read_file()` | `size = 8G` under `[host]` |\n"
    "| Environment: the command, or `spw_options_read_environment()` | `SPILLWAY_HOST_SIZE=8G` |\n"
    "| Flag | `--host-size 8G` |\n"
    "| `spw_options_set()` | `\"host.size\", \"8G\"` |\n\n"
    "[Formats](formats.md) has the syntax of sizes and of the file. The command changes a few\n"
    "defaults: see [Operating](operating.md#trying-a-model).\n\n"
    "| Key | Values | Default | Meaning |\n"
    "|---|---|---|---|";

int command_options(int argc, char **argv)
{
    struct spw_option_info option = {.struct_size = sizeof option};

    if (argc && strcmp(argv[0], "--help") != 0) {
        spw_set_error("'spillway options' takes no arguments");
        return command_fail(EXIT_BAD_INPUT);
    }
    puts(introduction);
    for (size_t i = 0; !spw_options_describe(i, &option); i++) {
        printf("| `%s` | ", option.key);
        for (const char *c = option.values; *c; c++)
            printf(*c == '|' ? ", " : "%c", *c);
        printf(" | %s | %s |\n", option.default_value[0] ? option.default_value : "unset",
               option.help);
    }
    return EXIT_OK;
}
