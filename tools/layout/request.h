/* What the arguments of spillway layout ask for. */
#ifndef TOOLS_LAYOUT_REQUEST_H
#define TOOLS_LAYOUT_REQUEST_H

#include <stdbool.h>

#include "spillway.h"

struct request {
    bool is_answered; /* it was for help, which has been printed */
    const char *input_path;
    const char *csv_path, *svg_path; /* or NULL */
    bool wants_json;
    uint64_t least_alignment_bytes; /* 0 leaves it to the kind of input */
    bool has_capacity;              /* which may be 0, unlike the goal's */
    uint64_t capacity_bytes;
    struct spw_layout_goal goal;
};

int request_parse(int argc, char **argv, struct request *request);

#endif
