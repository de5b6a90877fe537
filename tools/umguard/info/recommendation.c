#include "tools/umguard/info/recommendation.h"

// "CUDA for Tegra" says that the CPU caches pinned memory from this compute capability on: Xavier's.
enum { FIRST_COHERENT_TEGRA = 72 };

// CUDA 12.4 added cuFuncGetParamInfo, without which umguard cannot tell what memory a kernel is given.
enum { FIRST_DRIVER_WITH_ARGUMENTS = 12040 };

struct recommendation recommendation_for(const struct device *device, int driver_version)
{
    if (device->level != LEVEL_LIMITED)
        return (struct recommendation){"report", "nothing crashes here, and it finds what would on a limited device"};
    if (!device->traits[TRAIT_INTEGRATED])
        return (struct recommendation){"sync", "under share, kernels would reach their memory over the bus"};
    if (10 * device->major + device->minor < FIRST_COHERENT_TEGRA)
        return (struct recommendation){"sync", "share would use pinned memory, which this board's CPU does not cache"};
    if (driver_version < FIRST_DRIVER_WITH_ARGUMENTS)
        return (struct recommendation){
            "sync", "before CUDA 12.4 the driver cannot describe a kernel's arguments, so even under share a touch of "
                    "globally attached memory waits for every kernel; share still helps where sync cannot wait, as in "
                    "a stream callback or on a mutex in managed memory"};
    return (struct recommendation){"share", "it waits least; if kernels slow down on its pinned memory, use sync"};
}
