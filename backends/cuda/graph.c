/*
 * Graphs. Most end in a small kernel that raises a count in host memory. A fence behind the graph
 * would be a second call of the driver, and makes the streams that share its queue wait.
 */
#include <stdlib.h>

#include "backends/cuda/call.h"

/* On a full device each kernel waits for room, and for a short graph one more is too many. */
#define FEWEST_NODES_TO_SIGNAL 4

/* Some CUDA 12 drivers crash on a graph node with more parameters than this. */
#define CUDA_12_NODE_PARAM_BYTES 4096

struct gcb_graph {
    CUgraphExec executable;
    CUgraph definition; /* Kept because an update names its node by the definition's handle. */
    size_t count;
    struct gcb_cuda_annex *annexes;   /* One for each node, once any has needed one. */
    struct gcb_cuda_counter *counter; /* Or NULL. */
    CUgraphNode nodes[];              /* One more than `count`, for the kernel that raises it. */
};

static int prepare_node(struct gcb_graph *graph, size_t index, const struct gcb_launch *launch,
                        struct call *call, struct gcp_error *error)
{
    CUdeviceptr annex = 0;

    if (needs_annex(launch)) {
        if (!graph->annexes && !(graph->annexes = calloc(graph->count, sizeof *graph->annexes)))
            return gcp_fail(error, GCP_ERR_NO_MEMORY, "no host memory for a graph");
        int status = gcb_cuda_annex_set(&graph->annexes[index], launch, error);
        if (status)
            return status;
        annex = graph->annexes[index].address;
    }
    prepare_call(launch, annex, call);
    return 0;
}

static CUDA_KERNEL_NODE_PARAMS node_of(const struct gcb_launch *launch, const struct call *call)
{
    return (CUDA_KERNEL_NODE_PARAMS){
        .func = call->function,
        .gridDimX = launch->grid[0],
        .gridDimY = launch->grid[1],
        .gridDimZ = launch->grid[2],
        .blockDimX = launch->block[0],
        .blockDimY = launch->block[1],
        .blockDimZ = launch->block[2],
        .sharedMemBytes = launch->shared_bytes,
        .extra = call->extra,
    };
}

/* A kernel that waits by itself starts once the blocks before it have exited, and so beside the
 * device's flush of their writes. */
static int follow(struct gcb_graph *graph, size_t index, const struct gcb_launch *launch,
                  struct gcp_error *error)
{
    static const CUgraphEdgeData early = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                                          .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    bool waits = launch->checked ? launch->kernel->layout.can_start_early : launch->kernel->waits;

    return GCB_CU(error, cuGraphAddDependencies_v2, graph->definition, &graph->nodes[index - 1],
                  &graph->nodes[index], waits ? &early : NULL, 1);
}

static int add_node(struct gcb_graph *graph, size_t index, const struct gcb_launch *launch,
                    struct gcp_error *error)
{
    struct call call;
    CUDA_KERNEL_NODE_PARAMS node;
    int status = prepare_node(graph, index, launch, &call, error);

    if (status)
        return status;
    node = node_of(launch, &call);
    if (call.param_bytes > CUDA_12_NODE_PARAM_BYTES && gcb_cuda_driver_version() < 13000)
        return gcp_fail(error, GCP_ERR_UNSUPPORTED,
                        "a kernel with over 4 KiB of parameters needs CUDA 13 to be in a graph");
    if (GCB_CU(error, cuGraphAddKernelNode, &graph->nodes[index], graph->definition, NULL, 0,
               &node))
        return error->code;
    return index ? follow(graph, index, launch, error) : 0;
}

static int add_signal(struct gcb_graph *graph, struct gcp_error *error)
{
    CUdeviceptr params[] = {graph->counter->tally, (uintptr_t)graph->counter->signal.count};
    struct gcb_launch launch = {
        .kernel = &gcb_cuda_signal_kernel, .grid = {1, 1, 1}, .block = {1, 1, 1}, .params = params};

    return add_node(graph, graph->count, &launch, error);
}

static int build_graph(struct gcb_graph *graph, const struct gcb_launch *launches, size_t count,
                       struct gcp_error *error)
{
    CUstream stream = gcb_cuda_device.service_stream;
    CUgraphExec executable;
    CUgraph definition;

    if (GCB_CU(error, cuGraphCreate, &definition, 0))
        return error->code;
    graph->definition = definition;
    for (size_t i = 0; i < count; i++)
        if (add_node(graph, i, &launches[i], error))
            return error->code;
    graph->counter = count >= FEWEST_NODES_TO_SIGNAL ? gcb_cuda_counter_take() : NULL;
    if (graph->counter && add_signal(graph, error))
        return error->code;
    if (GCB_CU(error, cuGraphInstantiateWithFlags, &executable, definition, 0))
        return error->code;
    graph->executable = executable;
    /* Otherwise the submit thread would pay for the upload, at the first launch. */
    if (GCB_CU(error, cuGraphUpload, executable, stream))
        return error->code;
    return GCB_CU(error, cuStreamSynchronize, stream);
}

int gcb_cuda_graph_create(const struct gcb_launch *launches, size_t count, struct gcb_graph **out,
                          struct gcp_error *error)
{
    struct gcb_graph *graph = calloc(1, sizeof *graph + (count + 1) * sizeof(CUgraphNode));
    int status;

    if (!graph)
        return gcp_fail(error, GCP_ERR_NO_MEMORY, "no host memory for a graph");
    graph->count = count;
    status = build_graph(graph, launches, count, error);
    if (status)
        gcb_cuda_graph_destroy(graph);
    else
        *out = graph;
    return status;
}

void gcb_cuda_graph_destroy(struct gcb_graph *graph)
{
    if (!graph)
        return;
    if (graph->executable)
        gcb_cu.cuGraphExecDestroy(graph->executable);
    if (graph->definition)
        gcb_cu.cuGraphDestroy(graph->definition);
    for (size_t i = 0; graph->annexes && i < graph->count; i++)
        gcb_cuda_annex_fini(&graph->annexes[i]);
    gcb_cuda_counter_return(graph->counter);
    free(graph->annexes);
    free(graph);
}

int gcb_cuda_graph_update(struct gcb_graph *graph, size_t node, const struct gcb_launch *launch,
                          struct gcp_error *error)
{
    struct call call;
    CUDA_KERNEL_NODE_PARAMS params;

    if (prepare_node(graph, node, launch, &call, error))
        return error->code;
    params = node_of(launch, &call);
    return GCB_CU(error, cuGraphExecKernelNodeSetParams, graph->executable, graph->nodes[node],
                  &params);
}

int gcb_cuda_graph_launch(struct gcb_lane *lane, struct gcb_graph *graph, struct gcp_error *error)
{
    for (size_t i = 0; graph->annexes && i < graph->count; i++)
        if (gcb_cuda_annex_send(&graph->annexes[i], lane, error))
            return error->code;
    if (GCB_CU(error, cuGraphLaunch, graph->executable, gcb_cuda_stream(lane)))
        return error->code;
    if (graph->counter)
        graph->counter->signal.value++;
    return 0;
}

struct gcb_signal gcb_cuda_graph_signal(const struct gcb_graph *graph)
{
    return graph->counter ? graph->counter->signal : (struct gcb_signal){0};
}
