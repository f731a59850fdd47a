/* Slips in typing that would otherwise pass for something else. */
#ifndef TOOLS_SLIPS_H
#define TOOLS_SLIPS_H

#include "flags.h"
#include "spillway.h"

/*
 * Fails for an operand that names no file and is really a flag with a typographic dash, or the unit
 * of the flag's value before it, which may be NULL.
 */
int slips_check_operand(const char *value_before, const char *operand);

/*
 * For a flag's list that has been read. Fails if a comma groups thousands, and gives a notice if
 * one of several sizes seems to lack its unit.
 */
int slips_check_list(const struct flag *flag);

/* A notice for each option whose bare number was surely meant in another unit. */
void slips_notice_missing_units(const spw_options *options);

#endif
