#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

const char *spw_errno_text(int code)
{
    const char *text = strerrordesc_np(abs(code));

    return text ? text : "Unknown error";
}
