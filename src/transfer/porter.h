/*
 * A porter carries bytes between a tier and memory of the caller's, at any alignment, while the
 * caller waits. They pass through buffers of its own, so once a call has returned, even on a
 * timeout, nothing touches the caller's memory. Thread-safe: calls take turns.
 */
#ifndef SPW_TRANSFER_PORTER_H
#define SPW_TRANSFER_PORTER_H

#include "transfer/mover.h"

struct spw_porter;

int spw_porter_open(struct spw_mover *mover, struct spw_porter **porter);

/* Both wait for what a call that timed out has left in flight. */
void spw_porter_drain(struct spw_porter *porter);
void spw_porter_close(struct spw_porter *porter);

/* As spw_porter_drain(), but it gives -ETIMEDOUT. */
int spw_porter_await(struct spw_porter *porter, uint64_t deadline_ns);

/* Waits only for what the errand with this turn has left, and sets no message. */
bool spw_porter_outwait(struct spw_porter *porter, uint64_t turn, uint64_t deadline_ns);

struct spw_errand {
    const char *tensor; /* for messages */
    struct spw_endpoint place;
    uint64_t size_bytes;
    uint64_t deadline_ns;
    uint64_t touched_bytes; /* set by a write: how much it changed, or may yet if it failed */
    uint64_t turn;          /* set once it has sent anything */
};

/* NULL data means zeros. */
int spw_porter_write(struct spw_porter *porter, struct spw_errand *errand, const void *data);
int spw_porter_read(struct spw_porter *porter, struct spw_errand *errand, void *data);

#endif
