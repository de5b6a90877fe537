// Holds shim/driver/abi.h equal to cuda.h. There is nothing to run: a difference stops the build.
#include <cuda.h>
#include <cudaEGL.h>

#include "shim/driver/abi.h"

#define EQUAL(ours, theirs) _Static_assert((intmax_t)(ours) == (intmax_t)(theirs), #ours " is not " #theirs)
#define SAME_TYPE(ours, theirs) _Static_assert(__builtin_types_compatible_p(ours, theirs), #ours " is not " #theirs)
#define SAME_SIZE(ours, theirs) EQUAL(sizeof(ours), sizeof(theirs))
#define SIZE_OF(type, member) sizeof(((type *)0)->member)
#define MEMBER(ours, member, theirs, their_member)                        \
    EQUAL(offsetof(struct ours, member), offsetof(theirs, their_member)); \
    EQUAL(SIZE_OF(struct ours, member), SIZE_OF(theirs, their_member))

SAME_SIZE(cu_result, CUresult);
SAME_SIZE(cu_pointer, CUdeviceptr);
SAME_SIZE(struct cu_egl_frame, CUeglFrame);
SAME_TYPE(cu_device, CUdevice);
SAME_TYPE(cu_array, CUarray);
SAME_TYPE(cu_context, CUcontext);
SAME_TYPE(cu_event, CUevent);
SAME_TYPE(cu_function, CUfunction);
SAME_TYPE(cu_graph, CUgraph);
SAME_TYPE(cu_graph_exec, CUgraphExec);
SAME_TYPE(cu_graph_node, CUgraphNode);
SAME_TYPE(cu_pool, CUmemoryPool);
SAME_TYPE(cu_module, CUmodule);
SAME_TYPE(cu_stream, CUstream);
SAME_TYPE(cu_host_function, CUhostFn);
SAME_TYPE(void (*)(cu_stream, CUresult, void *), CUstreamCallback);
SAME_TYPE(void (*)(cu_stream, cu_result, void *), cu_stream_callback);

// ISO C has no constant expressions of pointers, but gcc and clang fold what __builtin_constant_p guards.
#define FOLDED(condition) (__builtin_constant_p(condition) ? (condition) : 0)
#define SAME_POINTER(ours, theirs) \
    _Static_assert(FOLDED((intmax_t)(ours) == (intmax_t)(theirs)), #ours " is not " #theirs)
SAME_POINTER(DRV_STREAM_LEGACY, CU_STREAM_LEGACY);
SAME_POINTER(DRV_STREAM_PER_THREAD, CU_STREAM_PER_THREAD);
SAME_POINTER(DRV_EXTRA_END, CU_LAUNCH_PARAM_END);
SAME_POINTER(DRV_EXTRA_BUFFER, CU_LAUNCH_PARAM_BUFFER_POINTER);
SAME_POINTER(DRV_EXTRA_BUFFER_SIZE, CU_LAUNCH_PARAM_BUFFER_SIZE);

EQUAL(DRV_SUCCESS, CUDA_SUCCESS);
EQUAL(DRV_ERROR_INVALID_VALUE, CUDA_ERROR_INVALID_VALUE);
EQUAL(DRV_ERROR_INVALID_DEVICE, CUDA_ERROR_INVALID_DEVICE);
EQUAL(DRV_ERROR_INVALID_HANDLE, CUDA_ERROR_INVALID_HANDLE);
EQUAL(DRV_ERROR_NOT_FOUND, CUDA_ERROR_NOT_FOUND);
EQUAL(DRV_ERROR_NOT_READY, CUDA_ERROR_NOT_READY);
EQUAL(DRV_ERROR_NOT_PERMITTED, CUDA_ERROR_NOT_PERMITTED);
EQUAL(DRV_ERROR_NOT_SUPPORTED, CUDA_ERROR_NOT_SUPPORTED);

EQUAL(DRV_ATTRIBUTE_INTEGRATED, CU_DEVICE_ATTRIBUTE_INTEGRATED);
EQUAL(DRV_ATTRIBUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
EQUAL(DRV_ATTRIBUTE_CAPABILITY_MINOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
EQUAL(DRV_ATTRIBUTE_MANAGED_MEMORY, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
EQUAL(DRV_ATTRIBUTE_PAGEABLE_ACCESS, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS);
EQUAL(DRV_ATTRIBUTE_TEXTURE_WIDTH, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH);
EQUAL(DRV_ATTRIBUTE_CONCURRENT_ACCESS, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
EQUAL(DRV_ATTRIBUTE_REGISTERED_AT_HOST_ADDRESS, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
EQUAL(DRV_ATTRIBUTE_HOST_PAGE_TABLES, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
EQUAL(DRV_ATTRIBUTE_DIRECT_HOST_ACCESS, CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST);

EQUAL(DRV_POINTER_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
EQUAL(DRV_POINTER_BUFFER_ID, CU_POINTER_ATTRIBUTE_BUFFER_ID);
EQUAL(DRV_POINTER_IS_MANAGED, CU_POINTER_ATTRIBUTE_IS_MANAGED);
EQUAL(DRV_POINTER_RANGE_START, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
EQUAL(DRV_POINTER_RANGE_SIZE, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
EQUAL(DRV_POINTER_POOL, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE);

EQUAL(DRV_ADVISE_SET_READ_MOSTLY, CU_MEM_ADVISE_SET_READ_MOSTLY);
EQUAL(DRV_ADVISE_UNSET_READ_MOSTLY, CU_MEM_ADVISE_UNSET_READ_MOSTLY);
EQUAL(DRV_ADVISE_SET_PREFERRED, CU_MEM_ADVISE_SET_PREFERRED_LOCATION);
EQUAL(DRV_ADVISE_UNSET_PREFERRED, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION);
EQUAL(DRV_ADVISE_SET_ACCESSED_BY, CU_MEM_ADVISE_SET_ACCESSED_BY);
EQUAL(DRV_ADVISE_UNSET_ACCESSED_BY, CU_MEM_ADVISE_UNSET_ACCESSED_BY);

EQUAL(DRV_RANGE_READ_MOSTLY, CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY);
EQUAL(DRV_RANGE_PREFERRED, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION);
EQUAL(DRV_RANGE_ACCESSED_BY, CU_MEM_RANGE_ATTRIBUTE_ACCESSED_BY);
EQUAL(DRV_RANGE_PREFETCHED, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION);

EQUAL(DRV_NODE_KERNEL, CU_GRAPH_NODE_TYPE_KERNEL);
EQUAL(DRV_NODE_COPY, CU_GRAPH_NODE_TYPE_MEMCPY);
EQUAL(DRV_NODE_FILL, CU_GRAPH_NODE_TYPE_MEMSET);
EQUAL(DRV_NODE_HOST, CU_GRAPH_NODE_TYPE_HOST);
EQUAL(DRV_NODE_GRAPH, CU_GRAPH_NODE_TYPE_GRAPH);
EQUAL(DRV_NODE_EMPTY, CU_GRAPH_NODE_TYPE_EMPTY);
EQUAL(DRV_NODE_EVENT_WAIT, CU_GRAPH_NODE_TYPE_WAIT_EVENT);
EQUAL(DRV_NODE_EVENT_RECORD, CU_GRAPH_NODE_TYPE_EVENT_RECORD);

EQUAL(DRV_DEVICE_CPU, CU_DEVICE_CPU);
EQUAL(DRV_DEVICE_INVALID, CU_DEVICE_INVALID);
EQUAL(DRV_ATTACH_GLOBAL, CU_MEM_ATTACH_GLOBAL);
EQUAL(DRV_ATTACH_HOST, CU_MEM_ATTACH_HOST);
EQUAL(DRV_ATTACH_SINGLE, CU_MEM_ATTACH_SINGLE);
EQUAL(DRV_MEMORY_HOST, CU_MEMORYTYPE_HOST);
EQUAL(DRV_MEMORY_DEVICE, CU_MEMORYTYPE_DEVICE);
EQUAL(DRV_MEMORY_ARRAY, CU_MEMORYTYPE_ARRAY);
EQUAL(DRV_MEMORY_UNIFIED, CU_MEMORYTYPE_UNIFIED);
EQUAL(DRV_LOCATION_INVALID, CU_MEM_LOCATION_TYPE_INVALID);
EQUAL(DRV_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
EQUAL(DRV_HOST_PORTABLE, CU_MEMHOSTALLOC_PORTABLE);
EQUAL(DRV_HOST_PORTABLE, CU_MEMHOSTREGISTER_PORTABLE);
EQUAL(DRV_HOST_MAPPED, CU_MEMHOSTALLOC_DEVICEMAP);
EQUAL(DRV_HOST_MAPPED, CU_MEMHOSTREGISTER_DEVICEMAP);
EQUAL(DRV_HOST_WRITE_COMBINED, CU_MEMHOSTALLOC_WRITECOMBINED);
EQUAL(DRV_HOST_IO_MEMORY, CU_MEMHOSTREGISTER_IOMEMORY);
EQUAL(DRV_HOST_READ_ONLY, CU_MEMHOSTREGISTER_READ_ONLY);
EQUAL(DRV_EVENT_NO_TIMING, CU_EVENT_DISABLE_TIMING);
EQUAL(DRV_EVENT_EXTERNAL, CU_EVENT_RECORD_EXTERNAL);
EQUAL(DRV_EVENT_EXTERNAL, CU_EVENT_WAIT_EXTERNAL);
EQUAL(DRV_CAPTURE_NONE, CU_STREAM_CAPTURE_STATUS_NONE);
EQUAL(DRV_CAPTURE_MODE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
EQUAL(DRV_STREAM_NON_BLOCKING, CU_STREAM_NON_BLOCKING);
EQUAL(DRV_CONTEXT_BLOCKING_SYNC, CU_CTX_SCHED_BLOCKING_SYNC);
EQUAL(DRV_LOOKUP_PER_THREAD, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);

SAME_SIZE(struct cu_location, CUmemLocation);
MEMBER(cu_location, type, CUmemLocation, type);
MEMBER(cu_location, id, CUmemLocation, id);

#define SIDE(ours, side, theirs, prefix)                 \
    MEMBER(ours, side.x, theirs, prefix##XInBytes);      \
    MEMBER(ours, side.y, theirs, prefix##Y);             \
    MEMBER(ours, side.type, theirs, prefix##MemoryType); \
    MEMBER(ours, side.host, theirs, prefix##Host);       \
    MEMBER(ours, side.device, theirs, prefix##Device);   \
    MEMBER(ours, side.array, theirs, prefix##Array);     \
    MEMBER(ours, side.pitch, theirs, prefix##Pitch)
#define COPY(ours, theirs)                     \
    SAME_SIZE(struct ours, theirs);            \
    SIDE(ours, source, theirs, src);           \
    SIDE(ours, target, theirs, dst);           \
    MEMBER(ours, width, theirs, WidthInBytes); \
    MEMBER(ours, height, theirs, Height)
#define SIDE_3D(side, theirs, prefix)                    \
    MEMBER(cu_copy_3d, side.z, theirs, prefix##Z);       \
    MEMBER(cu_copy_3d, side.level, theirs, prefix##LOD); \
    MEMBER(cu_copy_3d, side.height, theirs, prefix##Height)
#define COPY_3D(theirs)           \
    COPY(cu_copy_3d, theirs);     \
    SIDE_3D(source, theirs, src); \
    SIDE_3D(target, theirs, dst); \
    MEMBER(cu_copy_3d, depth, theirs, Depth)

COPY(cu_copy_2d, CUDA_MEMCPY2D);
COPY_3D(CUDA_MEMCPY3D);
COPY_3D(CUDA_MEMCPY3D_PEER);
MEMBER(cu_copy_3d, source.context, CUDA_MEMCPY3D_PEER, srcContext);
MEMBER(cu_copy_3d, target.context, CUDA_MEMCPY3D_PEER, dstContext);

SAME_SIZE(struct cu_fill_node, CUDA_MEMSET_NODE_PARAMS);
MEMBER(cu_fill_node, target, CUDA_MEMSET_NODE_PARAMS, dst);
MEMBER(cu_fill_node, pitch, CUDA_MEMSET_NODE_PARAMS, pitch);
MEMBER(cu_fill_node, value, CUDA_MEMSET_NODE_PARAMS, value);
MEMBER(cu_fill_node, element_size, CUDA_MEMSET_NODE_PARAMS, elementSize);
MEMBER(cu_fill_node, width, CUDA_MEMSET_NODE_PARAMS, width);
MEMBER(cu_fill_node, height, CUDA_MEMSET_NODE_PARAMS, height);

#if CUDA_VERSION >= 12020
MEMBER(cu_node, type, CUgraphNodeParams, type);
MEMBER(cu_node, copy.parameters, CUgraphNodeParams, memcpy.copyParams);
MEMBER(cu_node, fill.target, CUgraphNodeParams, memset.dst);
MEMBER(cu_node, graph, CUgraphNodeParams, graph.graph);
MEMBER(cu_node, event, CUgraphNodeParams, eventWait.event);
MEMBER(cu_node, event, CUgraphNodeParams, eventRecord.event);
#endif

SAME_SIZE(struct cu_launch_config, CUlaunchConfig);
MEMBER(cu_launch_config, shape[0], CUlaunchConfig, gridDimX);
MEMBER(cu_launch_config, shape[6], CUlaunchConfig, sharedMemBytes);
MEMBER(cu_launch_config, stream, CUlaunchConfig, hStream);
MEMBER(cu_launch_config, attributes, CUlaunchConfig, attrs);
MEMBER(cu_launch_config, attribute_count, CUlaunchConfig, numAttrs);

SAME_SIZE(struct cu_device_launch, CUDA_LAUNCH_PARAMS);
MEMBER(cu_device_launch, function, CUDA_LAUNCH_PARAMS, function);
MEMBER(cu_device_launch, shape[0], CUDA_LAUNCH_PARAMS, gridDimX);
MEMBER(cu_device_launch, shape[6], CUDA_LAUNCH_PARAMS, sharedMemBytes);
MEMBER(cu_device_launch, stream, CUDA_LAUNCH_PARAMS, hStream);
MEMBER(cu_device_launch, parameters, CUDA_LAUNCH_PARAMS, kernelParams);

MEMBER(cu_pool_head, type, CUmemPoolProps, allocType);

#if CUDA_VERSION >= 12020
EQUAL(DRV_LOCATION_HOST, CU_MEM_LOCATION_TYPE_HOST);
EQUAL(DRV_RANGE_PREFERRED_TYPE, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_TYPE);
EQUAL(DRV_RANGE_PREFERRED_ID, CU_MEM_RANGE_ATTRIBUTE_PREFERRED_LOCATION_ID);
EQUAL(DRV_RANGE_PREFETCHED_TYPE, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_TYPE);
EQUAL(DRV_RANGE_PREFETCHED_ID, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION_ID);
#endif

#if CUDA_VERSION >= 12040
SAME_TYPE(cu_green_context, CUgreenCtx);
EQUAL(DRV_NODE_MEMORY_OPERATIONS, CU_GRAPH_NODE_TYPE_BATCH_MEM_OP);
EQUAL(DRV_NODE_CONDITIONAL, CU_GRAPH_NODE_TYPE_CONDITIONAL);
#endif

#if CUDA_VERSION >= 12080
EQUAL(DRV_OPERAND_POINTER, CU_MEMCPY_OPERAND_TYPE_POINTER);
SAME_SIZE(struct cu_batch_side, CUmemcpy3DOperand);
MEMBER(cu_batch_side, type, CUmemcpy3DOperand, type);
MEMBER(cu_batch_side, pointer, CUmemcpy3DOperand, op.ptr.ptr);
SAME_SIZE(struct cu_batch_copy, CUDA_MEMCPY3D_BATCH_OP);
MEMBER(cu_batch_copy, source, CUDA_MEMCPY3D_BATCH_OP, src);
MEMBER(cu_batch_copy, target, CUDA_MEMCPY3D_BATCH_OP, dst);
MEMBER(cu_batch_copy, width, CUDA_MEMCPY3D_BATCH_OP, extent.width);
MEMBER(cu_batch_copy, height, CUDA_MEMCPY3D_BATCH_OP, extent.height);
MEMBER(cu_batch_copy, depth, CUDA_MEMCPY3D_BATCH_OP, extent.depth);
MEMBER(cu_batch_copy, order, CUDA_MEMCPY3D_BATCH_OP, srcAccessOrder);
MEMBER(cu_batch_copy, flags, CUDA_MEMCPY3D_BATCH_OP, flags);
#endif

#if CUDA_VERSION >= 13000
EQUAL(DRV_POOL_MANAGED, CU_MEM_ALLOCATION_TYPE_MANAGED);
#endif

#if CUDA_VERSION >= 13050
EQUAL(DRV_NODE_COPY_BATCH, CU_GRAPH_NODE_TYPE_MEMCPY_BATCH);
EQUAL(DRV_NODE_FABRIC_BATCH, CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH);
EQUAL(DRV_OPERAND_POINTER, CU_FABRIC_COPY_OPERAND_TYPE_POINTER);
MEMBER(cu_fabric_side, type, CUfabricCpyOperand, type);
MEMBER(cu_fabric_side, pointer, CUfabricCpyOperand, op.ptr.ptr);
SAME_SIZE(struct cu_fabric_copy, CUDA_FABRIC_COPY_BATCH_OP);
MEMBER(cu_fabric_copy, source, CUDA_FABRIC_COPY_BATCH_OP, src);
MEMBER(cu_fabric_copy, target, CUDA_FABRIC_COPY_BATCH_OP, dst);
MEMBER(cu_fabric_copy, size, CUDA_FABRIC_COPY_BATCH_OP, size);
#endif
