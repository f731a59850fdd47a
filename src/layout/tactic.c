#include "layout/tactic.h"

#include <string.h>

uint64_t spw_turn_offer(struct spw_turn *turn, const uint64_t *offsets)
{
    uint64_t height_bytes = spw_problem_height(turn->problem, offsets);

    turn->meter.steps += 2 * (uint64_t)turn->problem->item_count;
    if (height_bytes < turn->height_bytes) {
        turn->height_bytes = height_bytes;
        memcpy(turn->offsets, offsets, turn->problem->item_count * sizeof *offsets);
    }
    return height_bytes;
}
