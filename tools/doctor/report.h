/* A checkup, on standard output. */
#ifndef TOOLS_DOCTOR_REPORT_H
#define TOOLS_DOCTOR_REPORT_H

#include <jansson.h>

#include "doctor/checkup.h"

void checkup_print(const struct checkup *checkup);

/* NULL if memory runs out. */
json_t *checkup_json(const struct checkup *checkup);

#endif
