#include "base/tree.h"

#include <stdbool.h>
#include <stddef.h>

#include "base/numbers.h"

/* Heavier nodes lie nearer the root. Hashing the key balances the tree without any state. */
static uint64_t weight(const struct spw_node *node)
{
    return spw_mix(node->key + spw_mix(node->tie));
}

void spw_tree_insert(struct spw_tree *tree, struct spw_node *node, uint64_t key, uint64_t tie)
{
    struct spw_node **slot = &tree->root;

    node->key = key;
    node->tie = tie;
    for (uint64_t own = weight(node); *slot && weight(*slot) > own;)
        slot = &(*slot)->child[spw_node_follows(node, *slot)];

    /* The node takes this place, and what was here is split between its two sides. */
    struct spw_node *rest = *slot;
    struct spw_node **ends[2] = {&node->child[0], &node->child[1]};
    while (rest) {
        bool side = spw_node_follows(rest, node);

        *ends[side] = rest;
        ends[side] = &rest->child[!side];
        rest = rest->child[!side];
    }
    *ends[0] = *ends[1] = NULL;
    *slot = node;
}

void spw_tree_remove(struct spw_tree *tree, struct spw_node *node)
{
    struct spw_node **slot = &tree->root;
    struct spw_node *sides[2] = {node->child[0], node->child[1]};

    while (*slot != node)
        slot = &(*slot)->child[spw_node_follows(node, *slot)];
    while (sides[0] && sides[1]) {
        bool side = weight(sides[1]) > weight(sides[0]);

        *slot = sides[side];
        slot = &sides[side]->child[!side];
        sides[side] = *slot;
    }
    *slot = sides[0] ? sides[0] : sides[1];
}

struct spw_node *spw_tree_ceiling(const struct spw_tree *tree, uint64_t key)
{
    struct spw_node *found = NULL;

    for (struct spw_node *node = tree->root; node; node = node->child[node->key < key])
        if (node->key >= key)
            found = node;
    return found;
}

struct spw_node *spw_tree_floor(const struct spw_tree *tree, uint64_t key)
{
    struct spw_node *found = NULL;

    for (struct spw_node *node = tree->root; node; node = node->child[node->key <= key])
        if (node->key <= key)
            found = node;
    return found;
}

struct spw_node *spw_tree_next(const struct spw_tree *tree, const struct spw_node *node)
{
    struct spw_node *found = NULL;

    for (struct spw_node *at = tree->root; at; at = at->child[!spw_node_follows(at, node)])
        if (spw_node_follows(at, node))
            found = at;
    return found;
}

struct spw_node *spw_tree_pop(struct spw_tree *tree)
{
    struct spw_node *first = spw_tree_first(tree);

    if (first)
        spw_tree_remove(tree, first);
    return first;
}
