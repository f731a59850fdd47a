#include "support/mappings.h"

#include <stdio.h>
#include <sys/mman.h>

#include "support/test.h"

/* An entry begins with its range, and no field's name is a hexadecimal number and a dash. */
static void follow_entries(const char *line, uintptr_t address, bool *is_inside)
{
    char *rest;
    uintptr_t start = strtoull(line, &rest, 16);

    if (*rest == '-')
        *is_inside = start <= address && address < strtoull(rest + 1, NULL, 16);
}

const char *mapping_field(const void *address, const char *label)
{
    static char line[4096];
    bool is_inside = false, is_found = false;
    FILE *smaps = fopen("/proc/self/smaps", "re");

    assert_non_null(smaps);
    while (!is_found && fgets(line, sizeof line, smaps)) {
        follow_entries(line, (uintptr_t)address, &is_inside);
        is_found = is_inside && strstr(line, label) == line;
    }
    fclose(smaps);
    if (!is_found)
        fail_now("smaps has no %s for %p", label, address);
    return line + strlen(label);
}

bool is_mapped(void *page)
{
    return !msync(page, 1, MS_ASYNC);
}

bool is_kept_from_children(const void *address)
{
    return strstr(mapping_field(address, "VmFlags:"), " dc");
}
