// libnvToolsExt.so.1, which toolkits before CUDA 12.9 have, as it acts when no tool is attached: no call looks at its
// arguments. NVTX 3 is all in headers, and needs no library.
#include <stdint.h>

enum { NO_PUSH_POP_TRACKING = -2 };

#define DEFINE(type, name, body) \
    type name(void);             \
    type name(void)              \
    {                            \
        body;                    \
    }

#define RETURNS_DEPTH(name) DEFINE(int, name, return NO_PUSH_POP_TRACKING)
#define RETURNS_HANDLE(name) DEFINE(uint64_t, name, return 0)
#define RETURNS_NOTHING(name) DEFINE(void, name, )

RETURNS_DEPTH(nvtxDomainRangePop)
RETURNS_DEPTH(nvtxDomainRangePushEx)
RETURNS_DEPTH(nvtxRangePop)
RETURNS_DEPTH(nvtxRangePushA)
RETURNS_DEPTH(nvtxRangePushEx)
RETURNS_DEPTH(nvtxRangePushW)

RETURNS_HANDLE(nvtxDomainCreateA)
RETURNS_HANDLE(nvtxDomainCreateW)
RETURNS_HANDLE(nvtxDomainRangeStartEx)
RETURNS_HANDLE(nvtxDomainRegisterStringA)
RETURNS_HANDLE(nvtxDomainRegisterStringW)
RETURNS_HANDLE(nvtxDomainResourceCreate)
RETURNS_HANDLE(nvtxDomainSyncUserCreate)
RETURNS_HANDLE(nvtxGetExportTable)
RETURNS_HANDLE(nvtxRangeStartA)
RETURNS_HANDLE(nvtxRangeStartEx)
RETURNS_HANDLE(nvtxRangeStartW)

RETURNS_NOTHING(nvtxDomainDestroy)
RETURNS_NOTHING(nvtxDomainMarkEx)
RETURNS_NOTHING(nvtxDomainNameCategoryA)
RETURNS_NOTHING(nvtxDomainNameCategoryW)
RETURNS_NOTHING(nvtxDomainRangeEnd)
RETURNS_NOTHING(nvtxDomainResourceDestroy)
RETURNS_NOTHING(nvtxDomainSyncUserAcquireFailed)
RETURNS_NOTHING(nvtxDomainSyncUserAcquireStart)
RETURNS_NOTHING(nvtxDomainSyncUserAcquireSuccess)
RETURNS_NOTHING(nvtxDomainSyncUserDestroy)
RETURNS_NOTHING(nvtxDomainSyncUserReleasing)
RETURNS_NOTHING(nvtxMarkA)
RETURNS_NOTHING(nvtxMarkEx)
RETURNS_NOTHING(nvtxMarkW)
RETURNS_NOTHING(nvtxNameCategoryA)
RETURNS_NOTHING(nvtxNameCategoryW)
RETURNS_NOTHING(nvtxNameClCommandQueueA)
RETURNS_NOTHING(nvtxNameClCommandQueueW)
RETURNS_NOTHING(nvtxNameClContextA)
RETURNS_NOTHING(nvtxNameClContextW)
RETURNS_NOTHING(nvtxNameClDeviceA)
RETURNS_NOTHING(nvtxNameClDeviceW)
RETURNS_NOTHING(nvtxNameClEventA)
RETURNS_NOTHING(nvtxNameClEventW)
RETURNS_NOTHING(nvtxNameClMemObjectA)
RETURNS_NOTHING(nvtxNameClMemObjectW)
RETURNS_NOTHING(nvtxNameClProgramA)
RETURNS_NOTHING(nvtxNameClProgramW)
RETURNS_NOTHING(nvtxNameClSamplerA)
RETURNS_NOTHING(nvtxNameClSamplerW)
RETURNS_NOTHING(nvtxNameCuContextA)
RETURNS_NOTHING(nvtxNameCuContextW)
RETURNS_NOTHING(nvtxNameCuDeviceA)
RETURNS_NOTHING(nvtxNameCuDeviceW)
RETURNS_NOTHING(nvtxNameCuEventA)
RETURNS_NOTHING(nvtxNameCuEventW)
RETURNS_NOTHING(nvtxNameCuStreamA)
RETURNS_NOTHING(nvtxNameCuStreamW)
RETURNS_NOTHING(nvtxNameCudaDeviceA)
RETURNS_NOTHING(nvtxNameCudaDeviceW)
RETURNS_NOTHING(nvtxNameCudaEventA)
RETURNS_NOTHING(nvtxNameCudaEventW)
RETURNS_NOTHING(nvtxNameCudaStreamA)
RETURNS_NOTHING(nvtxNameCudaStreamW)
RETURNS_NOTHING(nvtxNameOsThreadA)
RETURNS_NOTHING(nvtxNameOsThreadW)
RETURNS_NOTHING(nvtxRangeEnd)
