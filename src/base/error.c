#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "spillway.h"

static _Thread_local char last_error[SPW_MESSAGE_BYTES];

const char *spw_last_error(void)
{
    return last_error;
}

void spw_set_error(const char *format, ...)
{
    char message[sizeof last_error];
    int saved_errno = errno;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(last_error, message, strlen(message) + 1);
    errno = saved_errno;
}

/* Keeps only the end of a path so long that it would crowd the cause out of the message. */
void spw_blame_file(const char *path, const char *place)
{
    size_t cut = spw_excess(strlen(path), SPW_MESSAGE_BYTES / 2);

    spw_set_error("%s%s%s: %s", cut ? "..." : "", path + cut, place, spw_last_error());
}

const char *spw_errno_text(int code)
{
    const char *text = strerrordesc_np(abs(code));

    return text ? text : "Unknown error";
}
