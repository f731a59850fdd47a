/*
 * Const and state tensors whose homes the caller lends. Pieces that a schedule gives ordinary
 * homes are copies: they are filled from the caller's bytes, and state is written back to those.
 */
#ifndef SPW_RUNTIME_LENDING_H
#define SPW_RUNTIME_LENDING_H

#include "runtime/replay.h"

/* For a program that has its storage, and no frame yet. */
int spw_lending_fill_consts(struct spw_program *program);

bool spw_lends_state(const struct spw_program *program);

/* For a replay that has just opened. After a failure its state must not be returned. */
int spw_lending_fill_state(struct spw_replay *replay);

/* For one that is about to close, between iterations if it can be. Logs what it cannot do. */
void spw_lending_return_state(struct spw_replay *replay);

#endif
