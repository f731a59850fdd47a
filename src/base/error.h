/* The per-thread message behind spw_last_error(). */
#ifndef SPW_BASE_ERROR_H
#define SPW_BASE_ERROR_H

#include <errno.h>

#define SPW_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum { SPW_MESSAGE_BYTES = 1024 };

/* The arguments may include spw_last_error(), to put context in front of a callee's message. */
void spw_set_error(const char *format, ...) SPW_PRINTF(1);

/* Sets the message and yields `status`, a negative errno. A macro, so analysers see the value. */
#define spw_fail(status, ...) (spw_set_error(__VA_ARGS__), (status))

#define spw_fail_memory() spw_fail(-ENOMEM, "out of heap memory")
#define spw_fail_null() spw_fail(-EINVAL, "%s() was given NULL", __func__)

/* Puts the path, then `place` and ": ", in front of the message. */
void spw_blame_file(const char *path, const char *place);

/* A thread-safe strerror() that takes either sign. */
const char *spw_errno_text(int code);

#endif
