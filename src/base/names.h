/* What may name a tensor, a step or a holder. */
#ifndef SPW_BASE_NAMES_H
#define SPW_BASE_NAMES_H

#define SPW_MAX_NAME_BYTES 1024u

/* Accepts what a trace can hold: UTF-8 without white space, controls, ',', '=' or '#'. */
int spw_name_check(const char *what, const char *name);

/*
 * Makes a name of any UTF-8 text. '%' and what a name cannot hold become %XX, as in a URL. What is
 * empty or too long ends in "%%" and a hash of the text.
 */
void spw_name_escape(const char *text, char name[SPW_MAX_NAME_BYTES + 1]);

#endif
