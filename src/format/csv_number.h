/* Whole numbers in cells, which may have been through a spreadsheet or a float on the way. */
#ifndef SPW_FORMAT_CSV_NUMBER_H
#define SPW_FORMAT_CSV_NUMBER_H

#include <stdint.h>

/*
 * Reads "-12", "1024.0" or "1e3", but nothing that looks rounded, such as "1.23457E+11". A message
 * gives only the cause, for the caller to put after the text and what it was meant to be.
 */
int spw_csv_parse_integer(const char *text, int64_t *value);

/* The same for one that is not negative. It is at most INT64_MAX. */
int spw_csv_parse_natural(const char *text, uint64_t *value);

#endif
