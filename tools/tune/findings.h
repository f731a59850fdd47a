/* What tuning has found out about a machine. */
#ifndef TOOLS_TUNE_FINDINGS_H
#define TOOLS_TUNE_FINDINGS_H

#include "base/choices.h"
#include "base/error.h"
#include "base/list.h"
#include "tune/search.h"

struct device_findings {
    bool is_wanted;            /* by the options */
    enum spw_device_kind kind; /* none, if nothing was measured */
    char name[256];
    int numa_node;
    uint64_t to_bytes_per_s, from_bytes_per_s, latency_ns;
};

struct disk_findings {
    uint64_t read_bytes_per_s, write_bytes_per_s, latency_ns;
    uint64_t both_read_bytes_per_s, both_write_bytes_per_s; /* at once */
};

/* It points into itself, so it cannot be copied. */
struct findings {
    uint64_t elapsed_ns;
    struct device_findings device;

    struct spw_list drives; /* none without a disk tier, and then the rest is all zero */
    uint64_t drive_bytes_per_s[SPW_MAX_LIST_ITEMS]; /* reading alone; 0 if it was not measured */
    struct spw_number_list shares;                  /* none for auto */
    struct space space;
    char refusals[KNOBS][SPW_MESSAGE_BYTES]; /* why the machine ruled a value out, or "" */
    struct outcome outcome;
    struct disk_findings disk;
};

/* An option, and the value that the findings give it. */
struct finding {
    const char *key;
    struct value_text value;
    const char *meaning;
    bool is_void; /* the value is "auto", and only worth writing over an older one */
};

enum { MOST_FINDINGS = KNOBS + 7 };

/* In the order of a config file. Gives their number. */
size_t findings_list(const struct findings *findings, struct finding list[MOST_FINDINGS]);

/* Such as "2,1". */
struct value_text shares_text(const struct spw_number_list *shares);

/* Such as "3.21GB/s". */
struct value_text bandwidth_text(uint64_t bytes_per_s);

/* 1 where reads and writes take turns, and 2 where neither slows the other. */
double duplex_factor(const struct disk_findings *disk);

#endif
