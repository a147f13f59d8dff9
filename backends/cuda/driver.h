/* The CUDA driver's functions, opened at run time, and the translation of its errors. */
#ifndef GCB_CUDA_DRIVER_H
#define GCB_CUDA_DRIVER_H

#include <cuda.h>

#include "backends/symbols.h"
#include "protocol/status.h"

/* 12.4 added cuFuncGetParamInfo, the only source of a precompiled kernel's parameter layout. */
#define GCB_CUDA_OLDEST_DRIVER 12040

#if CUDA_VERSION < GCB_CUDA_OLDEST_DRIVER
CUresult cuFuncGetName(const char **name, CUfunction function);
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size);
CUresult cuFuncLoad(CUfunction function);
CUresult cuModuleEnumerateFunctions(CUfunction *functions, unsigned int count, CUmodule module);
CUresult cuModuleGetFunctionCount(unsigned int *count, CUmodule module);
#endif

#if CUDA_VERSION < 12030
typedef struct {
    unsigned char from_port, to_port, type, reserved[5];
} CUgraphEdgeData;
#define CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC 1
#define CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC 1
CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count);
#endif

/* Each is resolved by the versioned name that cuda.h gives it. */
#define GCB_CUDA_FUNCTIONS(X)                      \
    X(cuCtxGetLimit)                               \
    X(cuCtxGetStreamPriorityRange)                 \
    X(cuCtxSetCurrent)                             \
    X(cuCtxSetLimit)                               \
    X(cuCtxSynchronize)                            \
    X(cuDeviceCanAccessPeer)                       \
    X(cuDeviceGet)                                 \
    X(cuDeviceGetAttribute)                        \
    X(cuDeviceGetCount)                            \
    X(cuDeviceGetName)                             \
    X(cuDevicePrimaryCtxRetain)                    \
    X(cuDeviceTotalMem)                            \
    X(cuEventCreate)                               \
    X(cuEventRecord)                               \
    X(cuEventSynchronize)                          \
    X(cuFuncGetAttribute)                          \
    X(cuFuncGetName)                               \
    X(cuFuncGetParamInfo)                          \
    X(cuFuncLoad)                                  \
    X(cuFuncSetAttribute)                          \
    X(cuGetErrorName)                              \
    X(cuGetErrorString)                            \
    X(cuGraphAddDependencies_v2)                   \
    X(cuGraphAddKernelNode)                        \
    X(cuGraphCreate)                               \
    X(cuGraphDestroy)                              \
    X(cuGraphExecDestroy)                          \
    X(cuGraphExecKernelNodeSetParams)              \
    X(cuGraphInstantiateWithFlags)                 \
    X(cuGraphLaunch)                               \
    X(cuGraphUpload)                               \
    X(cuInit)                                      \
    X(cuLaunchKernel)                              \
    X(cuLaunchKernelEx)                            \
    X(cuMemAddressFree)                            \
    X(cuMemAddressReserve)                         \
    X(cuMemAlloc)                                  \
    X(cuMemCreate)                                 \
    X(cuMemExportToShareableHandle)                \
    X(cuMemGetAllocationGranularity)               \
    X(cuMemHostGetDevicePointer)                   \
    X(cuMemHostRegister)                           \
    X(cuMemHostUnregister)                         \
    X(cuMemImportFromShareableHandle)              \
    X(cuMemMap)                                    \
    X(cuMemRelease)                                \
    X(cuMemSetAccess)                              \
    X(cuMemUnmap)                                  \
    X(cuMemcpy3DAsync)                             \
    X(cuMemcpyDtoDAsync)                           \
    X(cuMemcpyDtoHAsync)                           \
    X(cuMemcpyHtoDAsync)                           \
    X(cuMemsetD16Async)                            \
    X(cuMemsetD32Async)                            \
    X(cuMemsetD8Async)                             \
    X(cuModuleEnumerateFunctions)                  \
    X(cuModuleGetFunction)                         \
    X(cuModuleGetFunctionCount)                    \
    X(cuModuleGetGlobal)                           \
    X(cuModuleLoadDataEx)                          \
    X(cuModuleUnload)                              \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuStreamBeginCapture)                        \
    X(cuStreamEndCapture)                          \
    X(cuStreamCreateWithPriority)                  \
    X(cuStreamQuery)                               \
    X(cuStreamSynchronize)

/* These are resolved by a fixed name, whichever header built them; all versions share a type.
 * Recent headers name a cuEventElapsedTime that 12.4 lacks, and headers before 12.0 name
 * a cuStreamWriteValue64 that is off by default. */
#define GCB_CUDA_PINNED_FUNCTIONS(X)            \
    X(cuEventElapsedTime, "cuEventElapsedTime") \
    X(cuStreamWriteValue64, "cuStreamWriteValue64_v2")

struct gcb_cuda_driver {
    GCB_CUDA_FUNCTIONS(GCB_SYMBOL_MEMBER)
#define X(function, name) GCB_SYMBOL_MEMBER(function)
    GCB_CUDA_PINNED_FUNCTIONS(X)
#undef X
};

/* Usable once gcb_cuda_driver_init() has succeeded. */
extern struct gcb_cuda_driver gcb_cu __attribute__((visibility("hidden")));

/* As CUDA_VERSION counts, or 0 with no driver. Initialises nothing and opens no device. */
int gcb_cuda_driver_version(void);

/* Fills gcb_cu and calls cuInit. */
int gcb_cuda_driver_init(struct gcp_error *error);

/* From now on, a call that fails for any reason asks `stream` whether a kernel has faulted. */
void gcb_cuda_driver_watch(CUstream stream);

/* Fills `error` as "<what>: <the driver's name and text>", and returns its code, which is
 * GCP_ERR_FAULT, GCP_ERR_NO_MEMORY or GCP_ERR_DEVICE. */
int gcb_cuda_fail(CUresult result, const char *what, struct gcp_error *error) __attribute__((cold));

static inline int gcb_cuda_check(CUresult result, const char *what, struct gcp_error *error)
{
    int status;

    if (result == CUDA_SUCCESS)
        return 0;
    status = gcb_cuda_fail(result, what, error);
    if (status == 0)
        __builtin_unreachable();
    return status;
}

/* Calls a driver function, and yields 0 or the code that it put in `error`. */
#define GCB_CU(error, function, ...) gcb_cuda_check(gcb_cu.function(__VA_ARGS__), #function, error)

#endif
