/* Graphs: a chain of captured work, with the addresses that it had then. */
#include "fake_cuda/internal.h"

enum { MAX_GRAPHS = 32, MAX_NODES = 4096 };

/* An executable graph is a copy of its graph, so it outlives that. */
static struct CUgraph_st {
    bool open, executable;
    size_t node_count;
    struct fake_work nodes[MAX_NODES];
} graphs[MAX_GRAPHS];

cudaGraph_t fake_graph_open(void)
{
    for (cudaGraph_t graph = graphs; graph < graphs + MAX_GRAPHS; graph++) {
        if (!graph->open) {
            graph->open = true;
            graph->executable = false;
            graph->node_count = 0;
            fake.counts.graphs++;
            return graph;
        }
    }
    return NULL;
}

void fake_graph_close(cudaGraph_t graph)
{
    graph->open = false;
    fake.counts.graphs--;
}

bool fake_graph_add(cudaGraph_t graph, struct fake_work work)
{
    if (graph->node_count == MAX_NODES)
        return false;
    graph->nodes[graph->node_count++] = work;
    return true;
}

static bool is_open(cudaGraph_t graph, bool executable)
{
    return (uintptr_t)graph - (uintptr_t)graphs < sizeof graphs && graph->open &&
           graph->executable == executable;
}

static cudaError_t destroy(const char *function, cudaGraph_t graph, bool executable)
{
    cudaError_t error = fake_begin(function);

    if (!is_open(graph, executable))
        return fake_end(cudaErrorInvalidValue);
    fake_graph_close(graph);
    return fake_end(error);
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    return destroy(__func__, graph, false);
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec)
{
    return destroy(__func__, (cudaGraph_t)graphExec, true);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags)
{
    cudaError_t error = fake_begin(__func__);

    if (error || flags || !is_open(graph, false))
        return fake_end(error ? error : cudaErrorInvalidValue);

    cudaGraph_t copy = fake_graph_open();
    if (!copy)
        return fake_end(cudaErrorMemoryAllocation);
    copy->executable = true;
    for (size_t i = 0; i < graph->node_count; i++)
        fake_graph_add(copy, graph->nodes[i]);
    *pGraphExec = (cudaGraphExec_t)copy;
    return fake_end(cudaSuccess);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream)
{
    cudaGraph_t graph = (cudaGraph_t)graphExec;
    cudaError_t error = fake_begin(__func__);

    if (!error)
        error = is_open(graph, true) ? fake_resolve(&stream) : cudaErrorInvalidValue;
    for (size_t i = 0; !error && i < graph->node_count; i++)
        error = fake_enqueue(stream, graph->nodes[i]);
    return fake_end(error);
}
