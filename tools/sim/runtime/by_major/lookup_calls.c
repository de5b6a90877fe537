// The entry points that find a function of the driver for the program. Compiled twice: see CALLS.
#include "tools/sim/runtime/by_major/major.h"

#define REQUEST const char *name, void **function

#if MAJOR >= 11
static cudaError_t look_up(REQUEST, int version, unsigned long long flags, enum cudaDriverEntryPointQueryResult *status)
{
    TRY(runtime_start());
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (flags == cudaEnableDefault)
        flags = cudaEnablePerThreadDefaultStream;
#endif
    const struct finder *finder = &runtime.finder;
    if (finder->by_v2)
        return runtime_note(
            (cudaError_t)finder->by_v2(name, function, version, flags, (CUdriverProcAddressQueryResult *)status));
    TRY(finder->by_v1 ? (cudaError_t)finder->by_v1(name, function, version, flags) : cudaErrorCallRequiresNewerDriver);
    if (status)
        *status = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}

// The runtime's own, unless the driver is older and would refuse that.
static int usual_version(void)
{
    int driver_version = RELEASE;
    cudaDriverGetVersion(&driver_version);
    return driver_version < RELEASE ? driver_version : RELEASE;
}
#endif

#if MAJOR >= 12
cudaError_t cudaGetDriverEntryPoint(REQUEST, unsigned long long flags, enum cudaDriverEntryPointQueryResult *status)
{
    return look_up(name, function, usual_version(), flags, status);
}

cudaError_t cudaGetDriverEntryPointByVersion(REQUEST, unsigned version, unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status)
{
    return look_up(name, function, (int)version, flags, status);
}
#elif MAJOR == 11
EXPORT_AS("cudaGetDriverEntryPoint" PTSZ, look_up_or_fail, (REQUEST, unsigned long long flags))
{
    TRY(look_up(name, function, usual_version(), flags, NULL));
    return runtime_note(*function ? cudaSuccess : cudaErrorSymbolNotFound);
}
#endif
