/* A finished survey, for people and for scripts. */
#ifndef TOOLS_SWAP_REPORT_H
#define TOOLS_SWAP_REPORT_H

#include <stdio.h>

#include "swap/survey.h"

/* For people. */
extern const char *const method_labels[METHODS];

/* Such as "disk to host". */
struct axis_text path_label(enum swap_path path);

/* One line each: the device, the settings that were not swept, and how rows were measured. */
enum { SURVEY_CAPTIONS = 3 };

struct caption {
    char text[SPW_MESSAGE_BYTES];
};

void survey_describe(const struct survey *survey, struct caption captions[SURVEY_CAPTIONS]);

/* Puts a comma between. */
void caption_add(struct caption *caption, const char *format, ...) SPW_PRINTF(2);

void survey_print_table(FILE *stream, const struct survey *survey);
int survey_print_json(const struct survey *survey);

/* Both take a survey, as spw_write_contents. */
int survey_write_csv(FILE *stream, const void *context);
int survey_write_svg(FILE *stream, const void *context);

#endif
