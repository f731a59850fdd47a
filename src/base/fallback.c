#include "base/fallback.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

int spw_fallback(struct spw_fallbacks *fallbacks, const char *topic, const char *format, ...)
{
    char message[SPW_MESSAGE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (fallbacks->strict)
        return spw_fail(-ENOTSUP, "strict is set, which forbids this fallback: %s", message);

    if (fallbacks->count < SPW_MAX_FALLBACKS) {
        fallbacks->entries[fallbacks->count].topic = topic;
        memcpy(fallbacks->entries[fallbacks->count++].message, message, strlen(message) + 1);
    }
    if (fallbacks->log)
        fallbacks->log(fallbacks->log_context, message);
    return 0;
}
