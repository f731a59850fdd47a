/* What `spillway cache` prints. */
#ifndef TOOLS_STORE_REPORT_H
#define TOOLS_STORE_REPORT_H

#include "store/verify.h"

struct store_report {
    const char *path;
    const struct store_contents *contents;
    const struct store_verdict *verdict; /* or NULL if no block was read */
};

void store_report_text(const struct store_report *report);
int store_report_json(const struct store_report *report);

#endif
