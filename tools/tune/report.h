/* What tuning prints. */
#ifndef TOOLS_TUNE_REPORT_H
#define TOOLS_TUNE_REPORT_H

#include "tune/record.h"

/* `record` is NULL if it could not be written. */
void tune_print_text(FILE *stream, const struct findings *findings, const struct record *record);
int tune_print_json(const struct findings *findings, const struct record *record);

#endif
