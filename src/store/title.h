/* What makes a file a store: the title in its first sector, which its creation writes last. */
#ifndef SPW_STORE_TITLE_H
#define SPW_STORE_TITLE_H

#include "store/file.h"

/*
 * Opens a file that is a store or may become one, and sets its geometry. One that is unfinished
 * then has its full size, and waits for an index and for spw_title_finish().
 */
int spw_title_claim(struct spw_store_file *file, const struct spw_store_request *request,
                    struct spw_fallbacks *fallbacks);
int spw_title_finish(struct spw_store_file *file);

#endif
