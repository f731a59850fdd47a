/* Measures the machine model: what the planner is told of the links. */
#ifndef TOOLS_TUNE_LINKS_H
#define TOOLS_TUNE_LINKS_H

#include "tune/gauge.h"

/* Each makes at least one short round of trials on the rig, and more if the deadline allows. */
int links_measure_disk(struct gauge *gauge, struct swap_rig *rig, uint64_t deadline_ns,
                       struct disk_findings *disk);
int links_measure_device(struct gauge *gauge, struct swap_rig *rig, uint64_t deadline_ns,
                         struct device_findings *device);
int links_measure_reads(struct gauge *gauge, struct swap_rig *rig, uint64_t deadline_ns,
                        uint64_t *bytes_per_s);

#endif
