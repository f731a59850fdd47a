/* spillway disk: chooses what to do with a raw device. */
#include "base/numbers.h"
#include "command.h"

static const struct command actions[] = {
    {"format", command_disk_format, "Give an empty block device to Spillway, for use in disk.path"},
};

static const struct command_menu menu = {
    .head = "Usage: spillway disk ACTION DEVICE [FLAGS]",
    .foot = "'spillway disk ACTION --help' lists an action's flags.",
    .noun = "action",
    .commands = actions,
    .count = SPW_COUNT(actions),
};

int command_disk(int argc, char **argv)
{
    return command_choose(&menu, argc, argv);
}
