/* What to do about a place of disk.path. Each adds to the latest finding. */
#ifndef TOOLS_DOCTOR_PLACE_FIXES_H
#define TOOLS_DOCTOR_PLACE_FIXES_H

#include "doctor/checkup.h"

/* For one that did not open. */
void prescribe_access(struct checkup *checkup, const struct place *place);

/* For one whose file system will not do. */
void prescribe_another_place(struct checkup *checkup, const struct place *place);

void prescribe_poll_queues(struct checkup *checkup, const struct place *place);

#endif
