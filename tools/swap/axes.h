/* The settings that a survey can sweep. A value is a number, or the index of a choice. */
#ifndef TOOLS_SWAP_AXES_H
#define TOOLS_SWAP_AXES_H

#include "config/table.h"
#include "manager/manager.h"
#include "value_list.h"

/* Those up to OPTION_AXES are options of the library, so each value needs a manager of its own. */
enum axis {
    AXIS_PAGES,
    AXIS_NODE,
    AXIS_ENGINE,
    AXIS_THREADS,
    AXIS_CHECKSUMS,
    AXIS_CHUNK,
    AXIS_DEPTH,
    OPTION_AXES,
    AXIS_BLOCK = OPTION_AXES,
    AXIS_IN_FLIGHT,
    AXES
};

/* In place of a value: the axis has no bearing, or the machine does not tell. */
#define NO_VALUE (SPW_AUTO - 1)

struct axis_about {
    struct flag flag;
    const char *key;     /* of its option, or NULL */
    const char *column;  /* in JSON and CSV */
    const char *heading; /* for people */
    enum spw_option_type type;
    bool is_for_disk; /* it has no bearing on other paths */
};

extern const struct axis_about axes[AXES];

/* An option that has one value is not swept: it is set in `options`, and the list stays empty. */
int axis_read(enum axis axis, const struct flag *flag, spw_options *options,
              struct value_list *list);

static inline bool axis_is_swept(const struct value_list *lists, enum axis axis)
{
    return lists[axis].count > 1;
}

struct axis_text {
    char text[24];
};

/* For people. */
struct axis_text axis_text(enum axis axis, uint64_t value);

/* These are for the axes of options. */
int axis_apply(enum axis axis, uint64_t value, spw_options *options);
uint64_t axis_value_in(enum axis axis, const spw_manager *manager);

/* Gives -ENOTSUP, and the cause, unless the manager got what its settings ask for. */
int axis_confirm(enum axis axis, const spw_manager *manager);

/* The message of the fallback on this topic, or NULL. */
const char *fallback_on(const struct spw_fallbacks *fallbacks, const char *topic);

#endif
