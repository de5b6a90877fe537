// Holds umguard's declarations of NVIDIA's Sanitizer API equal to that API's headers, which tools/check-entries
// fetches. There is nothing to run: a difference stops the build.
#include <sanitizer.h>

#include <type_traits>

#include "kernels/footprints.h"
#include "shim/driver/sanitizer_abi.h"

#define EQUAL(ours, theirs) static_assert(intmax_t(ours) == intmax_t(theirs))
#define MEMBER(ours, member, theirs, their_member) EQUAL(offsetof(ours, member), offsetof(theirs, their_member))

EQUAL(SAN_SUCCESS, SANITIZER_SUCCESS);
EQUAL(SAN_ERROR_MAX_LIMIT_REACHED, SANITIZER_ERROR_MAX_LIMIT_REACHED);
EQUAL(SAN_DOMAIN_RESOURCE, SANITIZER_CB_DOMAIN_RESOURCE);
EQUAL(SAN_DOMAIN_LAUNCH, SANITIZER_CB_DOMAIN_LAUNCH);
EQUAL(SAN_DOMAIN_GRAPHS, SANITIZER_CB_DOMAIN_GRAPHS);
EQUAL(SAN_RESOURCE_MODULE_LOADED, SANITIZER_CBID_RESOURCE_MODULE_LOADED);
EQUAL(SAN_RESOURCE_MODULE_UNLOAD_STARTING, SANITIZER_CBID_RESOURCE_MODULE_UNLOAD_STARTING);
EQUAL(SAN_LAUNCH_BEGIN, SANITIZER_CBID_LAUNCH_BEGIN);
EQUAL(SAN_GRAPHS_NODE_LAUNCH_BEGIN, SANITIZER_CBID_GRAPHS_NODE_LAUNCH_BEGIN);

#define INSTRUCTION(name) EQUAL(SAN_INSTRUCTION_##name, SANITIZER_INSTRUCTION_##name)
INSTRUCTION(GLOBAL_MEMORY_ACCESS);
INSTRUCTION(DEVICE_SIDE_MALLOC);
INSTRUCTION(MEMCPY_ASYNC);
INSTRUCTION(DEVICE_ALIGNED_MALLOC);
INSTRUCTION(BULK_COPY_GLOBAL_TO_SHARED);
INSTRUCTION(BULK_COPY_SHARED_TO_GLOBAL);
INSTRUCTION(TMA_LOAD);

#define FLAG(name) SANITIZER_MEMORY_DEVICE_FLAG_##name
EQUAL(ACCESS_FLAG_READ, FLAG(READ));
EQUAL(ACCESS_FLAG_WRITE, FLAG(WRITE));
EQUAL(ACCESS_FLAG_PREFETCH, FLAG(PREFETCH));
EQUAL(ACCESS_FLAG_ATOMIC_WRITE, FLAG(ATOMIC_WRITE_ONLY));
EQUAL(ACCESS_FLAG_STRONG, FLAG(ATOMSYS) | FLAG(SCOPE_CTA) | FLAG(SCOPE_SM) | FLAG(SCOPE_GPU) | FLAG(SCOPE_SYS));

MEMBER(san_module, context, Sanitizer_ResourceModuleData, context);
MEMBER(san_module, module, Sanitizer_ResourceModuleData, module);
MEMBER(san_launch, context, Sanitizer_LaunchData, context);
MEMBER(san_launch, stream_handle, Sanitizer_LaunchData, hStream);
MEMBER(san_launch, module, Sanitizer_LaunchData, module);
MEMBER(san_launch, function, Sanitizer_LaunchData, function);
MEMBER(san_launch, name, Sanitizer_LaunchData, functionName);
MEMBER(san_launch, grid, Sanitizer_LaunchData, gridId);
MEMBER(san_launch, handle, Sanitizer_LaunchData, hLaunch);
MEMBER(san_node, exec, Sanitizer_GraphNodeLaunchData, graphExec);
MEMBER(san_node, node, Sanitizer_GraphNodeLaunchData, node);
MEMBER(san_node, type, Sanitizer_GraphNodeLaunchData, nodeType);
MEMBER(san_node, launch, Sanitizer_GraphNodeLaunchData, launchData);

// The parameters that kernels/footprints.cu counts on.
#define CALLBACK(name, ...) \
    static_assert(std::is_same_v<SanitizerCallback##name, SanitizerPatchResult (*)(void *, uint64_t, __VA_ARGS__)>)
CALLBACK(MemoryAccess, void *, uint32_t, uint32_t, const void *);
CALLBACK(MemcpyAsync, void *, uint32_t, uint32_t, uint32_t);
CALLBACK(BulkCopyGlobalToShared, uint64_t, uint32_t, uint32_t, uint32_t, uint32_t);
CALLBACK(BulkCopySharedToGlobal, uint64_t, uint32_t, uint32_t, uint32_t);
CALLBACK(TensorMemoryLoad, uint64_t, uint32_t, uint32_t, int32_t, int32_t, int32_t, int32_t, int32_t, uint32_t,
         uint32_t, uint32_t, uint32_t);
