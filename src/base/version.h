/* The version that every stored format carries. */
#ifndef SPW_BASE_VERSION_H
#define SPW_BASE_VERSION_H

/* Accepts 1 to `newest`. For messages, `what` names the file and `example` is a right line. */
int spw_check_format_version(const char *text, unsigned newest, const char *what,
                             const char *example);

#endif
