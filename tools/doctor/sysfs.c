#include "doctor/sysfs.h"

#include "base/text.h"
#include "host/kernel_file.h"

struct sysfs_line sysfs_line(const char *directory, const char *name)
{
    struct spw_kernel_file file = spw_kernel_file_open(directory, name);
    struct sysfs_line line = {""};

    if (spw_kernel_file_next(&file))
        snprintf(line.text, sizeof line.text, "%s", spw_trim(file.line));
    spw_kernel_file_close(&file);
    return line;
}
