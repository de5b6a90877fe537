// The entry points that start the driver and describe its devices and errors.
#include <stdio.h>

#include "tools/sim/driver/machine.h"
#include "tools/sim/driver/uvm.h"
#include "tools/sim/errors.h"

#define ENTER_DEVICE(device, out)      \
    ENTER();                           \
    TRY(machine_check_device(device)); \
    REQUIRE(out)

CUresult cuInit(unsigned flags)
{
    LOCK();
    REQUIRE(!flags);
    if (*machine.complaint) {
        fprintf(stderr, "simulated CUDA driver: %s\n", machine.complaint);
        return CUDA_ERROR_INVALID_VALUE;
    }
    if (!machine.device_count)
        return CUDA_ERROR_NO_DEVICE;
    TRY(uvm_start());
    base_start();
    return base_usable();
}

CUresult cuDriverGetVersion(int *version)
{
    REQUIRE(version);
    *version = machine.version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    REQUIRE(count);
    *count = machine.device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER_DEVICE(ordinal, device);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    ENTER_DEVICE(device, name && size > 0);
    snprintf(name, (size_t)size, "%s", machine.devices[device]->name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    ENTER_DEVICE(device, uuid);
    *uuid = (CUuuid){"simulated GPU"};
    uuid->bytes[sizeof uuid->bytes - 1] = (char)device;
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *size, CUdevice device)
{
    ENTER_DEVICE(device, size);
    *size = MACHINE_MEMORY;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    ENTER_DEVICE(device, can);
    TRY(machine_check_device(peer));
    *can = device != peer;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER_DEVICE(device, value && attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    const struct model *model = machine.devices[device];
    const int values[CU_DEVICE_ATTRIBUTE_MAX] = {
#define IS(name, value) [CU_DEVICE_ATTRIBUTE_##name] = (value)
        IS(COMPUTE_CAPABILITY_MAJOR, model->major),
        IS(COMPUTE_CAPABILITY_MINOR, model->minor),
        IS(INTEGRATED, model->integrated),
        IS(MANAGED_MEMORY, model->managed),
        IS(CONCURRENT_MANAGED_ACCESS, model->managed && !model->fault),
        IS(PAGEABLE_MEMORY_ACCESS, model->pageable),
        IS(PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, model->host_page_tables),
        IS(DIRECT_MANAGED_MEM_ACCESS_FROM_HOST, model->host_page_tables),
        IS(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, !model->integrated),
        IS(MEMORY_POOLS_SUPPORTED, machine.version >= 11020),
        IS(HOST_NUMA_MEMORY_POOLS_SUPPORTED, machine.version >= 12090),
        IS(HOST_MEMORY_POOLS_SUPPORTED, machine.version >= 13000),
        IS(CAN_USE_64_BIT_STREAM_MEM_OPS, 1),
        IS(CAN_USE_STREAM_WAIT_VALUE_NOR, 1),
        IS(PCI_BUS_ID, device + 1),
        IS(HOST_REGISTER_SUPPORTED, 1),
        IS(CAN_MAP_HOST_MEMORY, 1),
        IS(UNIFIED_ADDRESSING, 1),
        IS(CONCURRENT_KERNELS, 1),
        IS(GPU_OVERLAP, 1),
        IS(CLOCK_RATE, 1000000),
        IS(COOPERATIVE_LAUNCH, 1),
        IS(STREAM_PRIORITIES_SUPPORTED, 1),
        IS(ASYNC_ENGINE_COUNT, 2),
        IS(MULTIPROCESSOR_COUNT, 2),
        IS(WARP_SIZE, 32),
        IS(MAX_THREADS_PER_BLOCK, MACHINE_BLOCK_THREADS),
        IS(MAX_THREADS_PER_MULTIPROCESSOR, MACHINE_PROCESSOR_THREADS),
        IS(MAX_BLOCKS_PER_MULTIPROCESSOR, MACHINE_PROCESSOR_BLOCKS),
        IS(MAX_REGISTERS_PER_BLOCK, MACHINE_REGISTERS),
        IS(MAX_REGISTERS_PER_MULTIPROCESSOR, MACHINE_REGISTERS),
        IS(MAX_BLOCK_DIM_X, 1024),
        IS(MAX_BLOCK_DIM_Y, 1024),
        IS(MAX_BLOCK_DIM_Z, 64),
        IS(MAX_GRID_DIM_X, INT32_MAX),
        IS(MAX_GRID_DIM_Y, 65535),
        IS(MAX_GRID_DIM_Z, 65535),
        IS(MAX_SHARED_MEMORY_PER_BLOCK, MACHINE_BLOCK_SHARED),
        IS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, MACHINE_PROCESSOR_SHARED),
        IS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, MACHINE_PROCESSOR_SHARED),
        IS(TEXTURE_ALIGNMENT, 512),
        IS(TEXTURE_PITCH_ALIGNMENT, 32),
#undef IS
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

static CUresult describe_error(CUresult error, bool by_name, const char **text)
{
    REQUIRE(text);
    switch (error) {
    case CUDA_SUCCESS:
        *text = by_name ? "CUDA_SUCCESS" : "no error";
        return CUDA_SUCCESS;
#define DESCRIBE(name, runtime_name, description)            \
    case CUDA_ERROR_##name:                                  \
        *text = by_name ? "CUDA_ERROR_" #name : description; \
        return CUDA_SUCCESS;
        SIM_ERRORS(DESCRIBE)
    default:
        *text = NULL;
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuGetErrorName(CUresult error, const char **name)
{
    return describe_error(error, true, name);
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    return describe_error(error, false, text);
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green)
{
    CUcontext context;
    return cuStreamGetCtx_v2(stream, &context, green);
}
