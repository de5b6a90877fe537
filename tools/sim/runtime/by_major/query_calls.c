// The entry points that fill in a structure whose layout depends on the major version.
#include <string.h>

#include "tools/sim/runtime/by_major/layouts.h"
#include "tools/sim/runtime/image.h"

const int runtime_version = RELEASE;

#if MAJOR == 12
#define PROPERTIES_SYMBOL "cudaGetDeviceProperties_v2"
#else
#define PROPERTIES_SYMBOL "cudaGetDeviceProperties"
#endif

EXPORT_AS(PROPERTIES_SYMBOL, get_properties, (device_properties * properties, int device))
{
    TRY(runtime_start());
    REQUIRE(properties);
    *properties = (device_properties){0};
    TRY(DRIVER(cuDeviceGetName, properties->name, sizeof properties->name, device));
    int value = 0;
#define READ(member, attribute)                                                    \
    DRIVER(cuDeviceGetAttribute, &value, CU_DEVICE_ATTRIBUTE_##attribute, device); \
    properties->member = (__typeof__(properties->member))value
    READ(major, COMPUTE_CAPABILITY_MAJOR);
    READ(minor, COMPUTE_CAPABILITY_MINOR);
    READ(integrated, INTEGRATED);
    READ(managedMemory, MANAGED_MEMORY);
    READ(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS);
    READ(pageableMemoryAccess, PAGEABLE_MEMORY_ACCESS);
    READ(pageableMemoryAccessUsesHostPageTables, PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES);
    READ(directManagedMemAccessFromHost, DIRECT_MANAGED_MEM_ACCESS_FROM_HOST);
    READ(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
    READ(pciBusID, PCI_BUS_ID);
    READ(canMapHostMemory, CAN_MAP_HOST_MEMORY);
    READ(unifiedAddressing, UNIFIED_ADDRESSING);
    READ(concurrentKernels, CONCURRENT_KERNELS);
    READ(cooperativeLaunch, COOPERATIVE_LAUNCH);
    READ(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED);
    READ(asyncEngineCount, ASYNC_ENGINE_COUNT);
    READ(multiProcessorCount, MULTIPROCESSOR_COUNT);
    READ(warpSize, WARP_SIZE);
    READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    READ(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR);
    READ(maxThreadsDim[0], MAX_BLOCK_DIM_X);
    READ(maxThreadsDim[1], MAX_BLOCK_DIM_Y);
    READ(maxThreadsDim[2], MAX_BLOCK_DIM_Z);
    READ(maxGridSize[0], MAX_GRID_DIM_X);
    READ(maxGridSize[1], MAX_GRID_DIM_Y);
    READ(maxGridSize[2], MAX_GRID_DIM_Z);
    READ(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK);
    READ(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    READ(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    READ(regsPerBlock, MAX_REGISTERS_PER_BLOCK);
    READ(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR);
    READ(textureAlignment, TEXTURE_ALIGNMENT);
    READ(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT);
#if MAJOR >= 11
    READ(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR);
#endif
#if MAJOR >= 12
    READ(hostRegisterSupported, HOST_REGISTER_SUPPORTED);
    READ(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED);
#endif
#if MAJOR <= 12
    READ(clockRate, CLOCK_RATE);
    READ(deviceOverlap, GPU_OVERLAP);
#endif
#undef READ
    return DRIVER(cuDeviceTotalMem, &properties->totalGlobalMem, device);
}

#if MAJOR == 12
// Only a caller that goes by the symbol gets here, as ctypes does. It may have room for no more than CUDA 11's members.
EXPORT_AS("cudaGetDeviceProperties", get_first_properties, (void *properties, int device))
{
    REQUIRE(properties);
    device_properties all;
    TRY(get_properties(&all, device));
    memcpy(properties, &all, offsetof(device_properties, hostRegisterSupported));
    return cudaSuccess;
}
#endif

EXPORT_AS("cudaPointerGetAttributes", describe_pointer, (pointer_attributes * attributes, const void *address))
{
    TRY(runtime_enter());
    REQUIRE(attributes);
    *attributes = (pointer_attributes){0};
    unsigned type = 0, managed = 0;
    CUpointer_attribute asked[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &managed, &attributes->device, &attributes->devicePointer, &attributes->hostPointer};
    TRY(DRIVER(cuPointerGetAttributes, sizeof asked / sizeof *asked, asked, answers, (CUdeviceptr)address));
    attributes->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
#if MAJOR == 10
    REQUIRE(attributes->type != cudaMemoryTypeUnregistered);
    attributes->memoryType = (enum cudaMemoryType)type;
    attributes->isManaged = managed != 0;
#endif
    return cudaSuccess;
}

EXPORT_AS("cudaFuncGetAttributes", describe_kernel, (function_attributes * attributes, const void *kernel))
{
    CUfunction function;
    TRY(image_context_function(kernel, &function));
    REQUIRE(attributes);
    *attributes = (function_attributes){0};
#define READ(member, attribute) \
    TRY(DRIVER(cuFuncGetAttribute, &attributes->member, CU_FUNC_ATTRIBUTE_##attribute, function))
    READ(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK);
    READ(numRegs, NUM_REGS);
    READ(maxDynamicSharedSizeBytes, MAX_DYNAMIC_SHARED_SIZE_BYTES);
    READ(preferredShmemCarveout, PREFERRED_SHARED_MEMORY_CARVEOUT);
    READ(binaryVersion, BINARY_VERSION);
    // CUB refuses to run unless this is a version that the program was compiled for.
    attributes->ptxVersion = image_architecture(kernel, attributes->binaryVersion);
    return cudaSuccess;
}
