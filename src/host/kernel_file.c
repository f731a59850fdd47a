#include "host/kernel_file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

struct spw_kernel_file spw_kernel_file_open(const char *directory, const char *name)
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", directory, name) < PATH_MAX;

    return (struct spw_kernel_file){.stream = fits ? fopen(path, "re") : NULL};
}

bool spw_kernel_file_next(struct spw_kernel_file *file)
{
    if (!file->stream || getline(&file->line, &file->capacity, file->stream) < 0)
        return false;
    file->line[strcspn(file->line, "\n")] = '\0';
    return true;
}

void spw_kernel_file_close(struct spw_kernel_file *file)
{
    if (file->stream)
        fclose(file->stream);
    free(file->line);
}

/* Matches whole words only, since "active_file" is also the end of "inactive_file". */
static const char *after_word(const char *line, const char *word)
{
    size_t length = strlen(word);

    for (const char *at = strstr(line, word); at; at = strstr(at + 1, word))
        if ((at == line || at[-1] == ' ') && at[length] == ' ')
            return at + length;
    return NULL;
}

bool spw_kernel_parse(const char *line, const char *label, uint64_t *value)
{
    const char *digits = label ? after_word(line, label) : line;
    if (!digits)
        return false;

    char *unit;
    uint64_t number = strtoull(digits, &unit, 10);
    if (unit == digits)
        return false;
    *value = strcmp(unit, " kB") == 0 ? number * SPW_KIB : number;
    return true;
}

uint64_t spw_kernel_number(const char *directory, const char *name, const char *label,
                           uint64_t otherwise)
{
    struct spw_kernel_file file = spw_kernel_file_open(directory, name);
    uint64_t value = otherwise;

    while (spw_kernel_file_next(&file))
        if (spw_kernel_parse(file.line, label, &value))
            break;
    spw_kernel_file_close(&file);
    return value;
}
