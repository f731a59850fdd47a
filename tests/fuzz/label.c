/*
 * An input is the start of a raw device, up to "<<>>" if it has that, and then the device's end.
 * The bytes between are zeros. The device has the size that its label claims, if that is a small
 * one.
 */
#include <endian.h>
#include <unistd.h>

#include "disk/label.h"
#include "fuzz/reading.h"
#include "fuzz/targets.h"

#define SEPARATOR "<<>>"
#define START "spillway-disk\0\0\0\1\0\0\0\0\0\0" /* the magic and the version */
#define LEAST_DEVICE_BYTES (4 * SPW_MIB)

struct label {
    char start[sizeof START];
    uint64_t size_bytes;
};

static bool is_zeros(const char *bytes, size_t size_bytes)
{
    return !size_bytes || (!bytes[0] && !memcmp(bytes, bytes + 1, size_bytes - 1));
}

bool fuzz_label(const char *bytes, size_t size_bytes)
{
    const char *separator = memmem(bytes, size_bytes, SEPARATOR, strlen(SEPARATOR));
    size_t head_bytes = separator ? (size_t)(separator - bytes) : size_bytes;
    size_t tail_bytes = spw_excess(size_bytes, head_bytes + strlen(SEPARATOR));
    size_t label_bytes = spw_min(head_bytes, sizeof(struct label));
    const char *tail = bytes + size_bytes - tail_bytes;
    struct label label = {0};

    memcpy(&label, bytes, label_bytes);
    uint64_t claimed_bytes = le64toh(label.size_bytes);
    uint64_t device_bytes =
        claimed_bytes >= size_bytes && claimed_bytes <= SPW_TIB ? claimed_bytes : 8 * SPW_MIB;
    bool is_sound = !memcmp(label.start, START, sizeof START) && claimed_bytes == device_bytes &&
                    device_bytes >= LEAST_DEVICE_BYTES &&
                    is_zeros(bytes + label_bytes, head_bytes - label_bytes) &&
                    is_zeros(tail, tail_bytes);

    struct text_file device = text_file_from_bytes(bytes, head_bytes);
    assert_int_equal(ftruncate(device.fd, device_bytes), 0);
    assert_int_equal(pwrite(device.fd, tail, tail_bytes, device_bytes - tail_bytes), tail_bytes);

    int status = spw_label_check(device.fd, device.path, device_bytes);
    assert_int_equal(status, is_sound ? 0 : -EMEDIUMTYPE);
    if (status) {
        assert_contains(spw_last_error(), device.path);
        check_message();
    }
    text_file_close(&device);
    return !status;
}
