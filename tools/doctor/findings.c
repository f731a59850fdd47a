#include "doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void diagnose(struct findings *findings, enum severity severity, const char *topic,
              const char *format, ...)
{
    struct finding finding = {.severity = severity, .topic = topic};
    va_list arguments;

    va_start(arguments, format);
    if (SPW_ARRAY_RESERVE(&findings->list, 1) &&
        vasprintf(&finding.message, format, arguments) >= 0)
        findings->list.items[findings->list.count++] = finding;
    else
        findings->is_out_of_memory = true;
    va_end(arguments);
}

void prescribe(struct findings *findings, enum fix_kind kind, const char *format, ...)
{
    struct fix fix = {.kind = kind};
    va_list arguments;

    if (findings->is_out_of_memory)
        return;
    struct finding *finding = &findings->list.items[findings->list.count - 1];

    va_start(arguments, format);
    if (SPW_ARRAY_RESERVE(&finding->fixes, 1) && vasprintf(&fix.text, format, arguments) >= 0)
        finding->fixes.items[finding->fixes.count++] = fix;
    else
        findings->is_out_of_memory = true;
    va_end(arguments);
}

void prescribe_sysfs(struct findings *findings, const char *path, const char *value,
                     const char *name)
{
    prescribe(findings, FIX_NOW, "echo %s | sudo tee %s", value, path);
    prescribe(findings, FIX_PERSISTENT,
              "echo 'w %s - - - - %s' | sudo tee /etc/tmpfiles.d/spillway-%s.conf", path, value,
              name);
}

size_t findings_count(const struct findings *findings, enum severity severity, const char *topic)
{
    size_t count = 0;

    for (size_t i = 0; i < findings->list.count; i++)
        count += findings->list.items[i].severity == severity &&
                 (!topic || !strcmp(findings->list.items[i].topic, topic));
    return count;
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        struct finding *finding = &findings->list.items[i];

        for (size_t j = 0; j < finding->fixes.count; j++)
            free(finding->fixes.items[j].text);
        free(finding->fixes.items);
        free(finding->message);
    }
    free(findings->list.items);
}
