/* What may name a tensor, a step or a holder. */
#ifndef SPW_BASE_NAMES_H
#define SPW_BASE_NAMES_H

#define SPW_MAX_NAME_BYTES 1024u

/* Accepts what a trace can hold: UTF-8 without white space, controls, ',', '=' or '#'. */
int spw_name_check(const char *what, const char *name);

#endif
