#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/numbers.h"
#include "command.h"
#include "interrupt.h"
#include "spillway.h"

static const struct command commands[] = {
    {"run", command_run, "Run a trace, or a built-in model, across the tiers and check every byte"},
    {"schedule", command_schedule, "Simulate how fast a trace would run on a machine you describe"},
    {"layout", command_layout, "Find offsets for the buffers of a CSV file or a trace"},
    {"doctor", command_doctor, "Try the machine and a config, and say how to fix what is wrong"},
    {"bench", command_bench, "Measure one part of Spillway"},
    {"tune", command_tune, "Find the disk settings that suit this machine, and write a config"},
    {"config", command_config, "Show every option's value and where it came from"},
    {"cache", command_cache, "Show what the store of a cache holds, or check every block in it"},
    {"disk", command_disk, "Format a raw block device for use in disk.path"},
    {"options", command_options, "Print the reference of all options, as Markdown"},
};

static const struct command_menu menu = {
    .head = "Spillway manages tensors across GPU memory, pinned host memory and NVMe.\n\n"
            "Usage: spillway COMMAND [FLAGS]",
    .foot = "'spillway COMMAND --help' lists a command's flags; '--version' prints the version.",
    .noun = "command",
    .commands = commands,
    .count = SPW_COUNT(commands),
};

static int dispatch(int argc, char **argv)
{
    if (argc > 1 && (!strcmp(argv[1], "--version") || !strcmp(argv[1], "version"))) {
        printf("spillway %s\n", spw_version());
        return EXIT_OK;
    }
    return command_choose(&menu, argc - 1, argv + 1);
}

/*
 * A closed stream's number would go to the next file that is opened, and reports and notices into a
 * spill file or onto a raw device. Opened the wrong way round, the stream still fails as closed.
 */
static void occupy_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    interrupt_set_up();
    int status = dispatch(argc, argv);

    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    spw_set_error("cannot write to standard output: %s", spw_errno_text(errno));
    return command_fail(EXIT_FAILED);
}
