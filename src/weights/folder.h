/* Which file a path to a model means. */
#ifndef SPW_WEIGHTS_FOLDER_H
#define SPW_WEIGHTS_FOLDER_H

#include <limits.h>
#include <stdbool.h>

/* `file` is absolute, so it outlasts a change of directory, but its links are not resolved. */
int spw_weights_locate(const char *path, char file[PATH_MAX], bool *is_index);

/* Of the file with this name in the folder of `file`. */
int spw_path_beside(const char *file, const char *name, char path[PATH_MAX]);

#endif
