#include "command.h"

#include <stdio.h>

#include "spillway.h"

int command_fail(enum exit_status status)
{
    fprintf(stderr, "spillway: error: %s\n", spw_last_error());
    return (int)status;
}

void command_notice(void *context, const char *message)
{
    (void)context;
    fprintf(stderr, "spillway: notice: %s\n", message);
}
