/* Text in sysfs. For numbers, see host/kernel_file.h. */
#ifndef TOOLS_DOCTOR_SYSFS_H
#define TOOLS_DOCTOR_SYSFS_H

struct sysfs_line {
    char text[128];
};

/* The first line of a file, trimmed and cut short to fit. "" if there is none. */
struct sysfs_line sysfs_line(const char *directory, const char *name);

#endif
