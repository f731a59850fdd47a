/* spillway disk format: labels a block device that nothing uses and that holds nothing known. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "bytes_text.h"
#include "command.h"
#include "disk/hardware.h"
#include "disk/label.h"
#include "disk/raw.h"
#include "disk_signatures.h"
#include "disk_users.h"
#include "flags.h"
#include "host/node.h"
#include "json.h"

enum { FLAG_JSON, FLAG_COUNT };

static void print_help(const struct command_line *line)
{
    puts("Usage: spillway disk format DEVICE [--json]\n\n"
         "Labels a drive or partition so that disk.path may name it. Spillway will then\n"
         "overwrite all of it. A device is refused, and left as it is, if it is read-only,\n"
         "if it or a partition of it is in use, or if it holds a file system, a partition\n"
         "table or any other signature that libblkid knows. Nothing overrides that: erase\n"
         "signatures with wipefs first. Data that has no signature cannot be detected.\n");
    flags_print_help(line);
}

static int find_device(const char *path, dev_t *device)
{
    struct stat place;

    if (!path)
        return spw_fail(-EINVAL, "there is no device to format; write 'spillway disk format "
                                 "DEVICE', or see 'spillway disk format --help'");
    if (stat(path, &place))
        return spw_fail(-EINVAL, "cannot format %s: %s", SPW_QUOTE(path), spw_errno_text(errno));
    if (!S_ISBLK(place.st_mode))
        return spw_fail(-ENOTBLK, "cannot format %s: it is not a block device%s", SPW_QUOTE(path),
                        S_ISDIR(place.st_mode) ? "; disk.path takes a directory as it is" : "");
    *device = place.st_rdev;
    return 0;
}

/* The claim is held from the probe to the label, so nothing can mount the device in between. */
static int format(const char *path, dev_t device, uint64_t *size_bytes)
{
    int fd;

    if (disk_check_unused(device))
        return spw_fail(-EBUSY, "cannot format '%s': %s", path, spw_last_error());
    int status = spw_raw_claim(path, &fd, size_bytes);
    if (status)
        return status;
    status = disk_check_no_signature(fd, path);
    if (!status)
        status = spw_label_write(fd, path, *size_bytes);
    if (!status)
        status = spw_label_check(fd, path, *size_bytes);
    close(fd);
    return status;
}

static void print_text(const char *path, const struct spw_hardware *hardware, uint64_t size_bytes)
{
    printf("Formatted  %s%s%s\n", path, *hardware->model ? ", " : "", hardware->model);
    printf("Usable     %s\n", BYTES(spw_label_usable_bytes(size_bytes)));
    if (hardware->node != SPW_NO_NODE)
        printf("NUMA node  %d\n", hardware->node);
    puts("\nName it in disk.path to use it.");
}

static int print_json(const char *path, const struct spw_hardware *hardware, uint64_t size_bytes)
{
    json_t *object = json_object();

    report_put(&object, "path", report_string(path));
    report_put(&object, "device", report_string(hardware->name));
    report_put(&object, "model", report_string(hardware->model));
    report_put(&object, "numa_node",
               hardware->node == SPW_NO_NODE ? json_null() : json_integer(hardware->node));
    report_put(&object, "size_bytes", report_whole(size_bytes));
    report_put(&object, "usable_bytes", report_whole(spw_label_usable_bytes(size_bytes)));
    return report_print_object(object);
}

int command_disk_format(int argc, char **argv)
{
    struct flag flags[FLAG_COUNT] = {
        [FLAG_JSON] = {"json", NULL, "Print the report as one JSON object.", NULL, NULL},
    };
    struct command_line line = {.flags = flags, .flag_count = FLAG_COUNT};
    uint64_t size_bytes;
    dev_t device;

    if (flags_parse(argc, argv, &line, NULL))
        return command_fail(EXIT_BAD_INPUT);
    if (line.wants_help) {
        print_help(&line);
        return EXIT_OK;
    }
    if (find_device(line.operand, &device))
        return command_fail(EXIT_BAD_INPUT);
    if (format(line.operand, device, &size_bytes))
        return command_fail(EXIT_FAILED);

    struct spw_hardware hardware = spw_hardware_of(device);
    if (flags[FLAG_JSON].value)
        return print_json(line.operand, &hardware, size_bytes) ? command_fail(EXIT_FAILED)
                                                               : EXIT_OK;
    print_text(line.operand, &hardware, size_bytes);
    return EXIT_OK;
}
