/* What may name a tensor or a step. */
#ifndef SPW_PLAN_NAMES_H
#define SPW_PLAN_NAMES_H

#define SPW_MAX_NAME_BYTES 1024u

/* Accepts what a trace can hold: UTF-8 without white space, controls, ',', '=' or '#'. */
int spw_name_check(const char *what, const char *name);

#endif
