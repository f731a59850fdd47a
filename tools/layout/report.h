/* What spillway layout says about its solution. */
#ifndef TOOLS_LAYOUT_REPORT_H
#define TOOLS_LAYOUT_REPORT_H

#include <stdio.h>

#include "layout/solving.h"

void solution_print_text(FILE *stream, const struct solution *solution);
int solution_print_json(const struct solution *solution);

/* 0 if the layout fits. Otherwise the message says why it does not, and what to do. */
int solution_check_capacity(const struct solution *solution);

struct quality_text {
    char text[80];
};

/* Such as "1.0023 times the lower bound, not proved optimal". */
struct quality_text solution_quality(const struct solution *solution);

#endif
