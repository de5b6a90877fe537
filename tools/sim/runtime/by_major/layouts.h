// The structures that the runtime fills in, as this major version lays them out. Members have NVIDIA's names, and each
// array named `unused` covers some that the simulation leaves as zeros.
#pragma once

#include "tools/sim/runtime/by_major/major.h"

#if MAJOR >= 13
typedef struct cudaDeviceProp device_properties;
#else
typedef struct {
    char name[256];
    int unused_identity[8];
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t unused_pitch[1];
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
    size_t unused_constant_memory[1];
    int major, minor;
    size_t textureAlignment, texturePitchAlignment;
    int deviceOverlap, multiProcessorCount, unused_timeout[1], integrated, canMapHostMemory;
    int unused_texture_limits[43];
    int concurrentKernels, unused_ecc[1], pciBusID, unused_bus[3], asyncEngineCount, unifiedAddressing;
    int unused_memory[MAJOR >= 11 ? 4 : 3];
    int maxThreadsPerMultiProcessor, streamPrioritiesSupported, unused_caches[2];
    size_t sharedMemPerMultiprocessor;
    int regsPerMultiprocessor, managedMemory, unused_board[4], pageableMemoryAccess, concurrentManagedAccess;
    int unused_preemption[1], canUseHostPointerForRegisteredMem, cooperativeLaunch, unused_launch[1];
    size_t sharedMemPerBlockOptin;
    int pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost;
#if MAJOR >= 11
    int maxBlocksPerMultiProcessor, unused_shared_memory[3];
#endif
#if MAJOR >= 12
    int hostRegisterSupported, unused_interop[3], memoryPoolsSupported, unused_rest[71];
#endif
} device_properties;
#endif

#if MAJOR >= 13
typedef struct cudaPointerAttributes pointer_attributes;
#else
typedef struct {
#if MAJOR == 10
    enum cudaMemoryType memoryType;
#endif
    enum cudaMemoryType type;
    int device;
    void *devicePointer, *hostPointer;
#if MAJOR == 10
    int isManaged;
#endif
} pointer_attributes;
#endif

#if MAJOR >= 12
typedef struct cudaFuncAttributes function_attributes;
#else
typedef struct {
    size_t unused_sizes[3];
    int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, unused_cache[1];
    int maxDynamicSharedSizeBytes, preferredShmemCarveout;
} function_attributes;
#endif
