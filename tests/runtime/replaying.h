/* Running whole programs with the command's checked patterns. */
#ifndef TESTS_RUNTIME_REPLAYING_H
#define TESTS_RUNTIME_REPLAYING_H

#include "run/replay.h"
#include "support/rig.h"

/* Plans the program and opens a replay on the CPU. end_replay() destroys the program too. */
struct replay start_replay(spw_program *program, spw_manager *manager);
void end_replay(struct replay *replay);

/* Runs them, checks the results, and fails the test on an error or a wrong byte. */
void replay_cleanly(struct replay *replay, int iterations);

/* Plans with these settings, within `key` = the smallest size that would do, plus `slack_bytes`. */
void plan_tightly(spw_program *program, spw_manager *manager, const char *settings, const char *key,
                  uint64_t slack_bytes);

/* Runs one seeded program on a seeded machine with this kind of device and disk engine. */
void replay_random_program(uint64_t seed, const char *kind, const char *engine,
                           struct compute *compute);

#endif
