/* NUMA nodes: what they hold, binding memory to one, and where memory really lies. */
#ifndef SPW_HOST_NODE_H
#define SPW_HOST_NODE_H

#include <stdint.h>

#define SPW_NODES_DIRECTORY "/sys/devices/system/node"

enum { SPW_NO_NODE = -1 };

/* Fails with -EINVAL, listing the nodes that there are, unless `node` is one. */
int spw_node_check(int node);

/* Free memory plus what the kernel can reclaim there. UINT64_MAX if unknown. */
uint64_t spw_node_available_bytes(int node);

/* Pages of the range that are faulted in from now on come from `node` and from no other. */
int spw_node_bind(int node, void *base, uint64_t size_bytes);

/* Fails as spw_node_bind() would, before there is anything to bind. */
int spw_node_try_binding(int node);

/* The node of a sample of the range's pages: -EXDEV if they differ, another errno if unknown. */
int spw_node_locate(char *base, uint64_t size_bytes, uint64_t page_bytes);

/* Holds this thread to those of its CPUs that are on `node`, if there are any. */
void spw_node_run_on(int node);

#endif
