/* An ordered set whose nodes live in its members, so it never allocates. It is a treap. */
#ifndef SPW_BASE_TREE_H
#define SPW_BASE_TREE_H

#include <stdbool.h>
#include <stdint.h>

/* Ordered by key, then by tie. The pair is unique, and fixed while the node is in a tree. */
struct spw_node {
    struct spw_node *child[2];
    uint64_t key, tie;
};

static inline bool spw_node_follows(const struct spw_node *a, const struct spw_node *b)
{
    return a->key != b->key ? a->key > b->key : a->tie > b->tie;
}

/* All zero is empty. */
struct spw_tree {
    struct spw_node *root;
};

void spw_tree_insert(struct spw_tree *tree, struct spw_node *node, uint64_t key, uint64_t tie);
void spw_tree_remove(struct spw_tree *tree, struct spw_node *node);

/* The first node whose key is at least `key`, or the last whose key is at most that, or NULL. */
struct spw_node *spw_tree_ceiling(const struct spw_tree *tree, uint64_t key);
struct spw_node *spw_tree_floor(const struct spw_tree *tree, uint64_t key);

/* The node that follows one in the tree, or NULL. */
struct spw_node *spw_tree_next(const struct spw_tree *tree, const struct spw_node *node);

static inline struct spw_node *spw_tree_first(const struct spw_tree *tree)
{
    return spw_tree_ceiling(tree, 0);
}

static inline struct spw_node *spw_tree_last(const struct spw_tree *tree)
{
    return spw_tree_floor(tree, UINT64_MAX);
}

/* Removes and returns the first node, or gives NULL. */
struct spw_node *spw_tree_pop(struct spw_tree *tree);

#endif
