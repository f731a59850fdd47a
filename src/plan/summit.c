#include "plan/summit.h"

#include <math.h>

#include "base/array.h"

int spw_summit_init(struct spw_summit *summit, size_t capacity)
{
    for (summit->leaf_count = 1; summit->leaf_count < capacity;)
        summit->leaf_count *= 2;
    summit->nodes = spw_allocate(2 * summit->leaf_count, sizeof *summit->nodes);
    if (!summit->nodes)
        return -ENOMEM;
    spw_summit_clear(summit);
    return 0;
}

void spw_summit_clear(struct spw_summit *summit)
{
    for (size_t i = 0; i < 2 * summit->leaf_count; i++)
        summit->nodes[i] = (struct spw_summit_node){.greatest = -INFINITY};
    summit->count = 0;
}

static void mend_above(struct spw_summit_node *nodes, size_t at)
{
    while (at /= 2) {
        struct spw_summit_node left = nodes[2 * at], right = nodes[2 * at + 1];
        double later = left.added + right.greatest;

        nodes[at] = (struct spw_summit_node){left.added + right.added,
                                             left.greatest > later ? left.greatest : later};
    }
}

void spw_summit_append(struct spw_summit *summit, double value)
{
    size_t leaf = summit->leaf_count + summit->count++;

    summit->nodes[leaf].greatest = value - summit->nodes[1].added;
    mend_above(summit->nodes, leaf);
}

void spw_summit_add(struct spw_summit *summit, size_t first, double amount)
{
    size_t leaf = summit->leaf_count + first;

    if (first >= summit->count || amount == 0)
        return;
    summit->nodes[leaf].added += amount;
    summit->nodes[leaf].greatest += amount;
    mend_above(summit->nodes, leaf);
}

size_t spw_summit_place(const struct spw_summit *summit)
{
    size_t at = 1;

    while (at < summit->leaf_count)
        at = 2 * at + (summit->nodes[2 * at].greatest < summit->nodes[at].greatest);
    return at - summit->leaf_count;
}
