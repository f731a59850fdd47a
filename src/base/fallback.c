#include "base/fallback.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void spw_fallback_note(struct spw_fallbacks *fallbacks, const char *topic, const char *message)
{
    size_t index = 0;

    pthread_mutex_lock(&fallbacks->lock);
    while (index < fallbacks->count && strcmp(fallbacks->entries[index].topic, topic) != 0)
        index++;
    if (index == fallbacks->count && index < SPW_MAX_FALLBACKS) {
        fallbacks->entries[index].topic = topic;
        snprintf(fallbacks->entries[index].message, SPW_MESSAGE_BYTES, "%s", message);
        fallbacks->count++;
    }
    pthread_mutex_unlock(&fallbacks->lock);
    if (fallbacks->log)
        fallbacks->log(fallbacks->log_context, message);
}

int spw_fallback(struct spw_fallbacks *fallbacks, const char *topic, const char *format, ...)
{
    char message[SPW_MESSAGE_BYTES];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (fallbacks->strict)
        return spw_fail(-ENOTSUP, "strict is set, which forbids this fallback: %s", message);
    spw_fallback_note(fallbacks, topic, message);
    return 0;
}
