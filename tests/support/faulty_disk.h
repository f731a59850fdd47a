/* A double that stacks on whichever disk engine starts, and misbehaves on request. */
#ifndef TESTS_SUPPORT_FAULTY_DISK_H
#define TESTS_SUPPORT_FAULTY_DISK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zero only reorders attempts. The first two are read when an engine starts. */
extern struct disk_faults {
    uint64_t seed;
    unsigned max_delay_us;
    atomic_bool stutters; /* attempts end short, or ask to be tried again */
    atomic_bool vanished; /* attempts move nothing */
    atomic_bool garbles;  /* reads end with a bit flipped */
    atomic_int read_error, write_error;
    atomic_uint spared; /* a bit for each running engine, by age, that has none of these faults */
    atomic_ulong stutter_count; /* of attempts that were cut short */
} disk_faults;

/* Holds the attempts of every running engine that is not spared, or lets those of all go. */
void disk_stall(bool stalled);

/* In the file of the engine that started last. */
void disk_flip_bit(uint64_t offset);

#endif
