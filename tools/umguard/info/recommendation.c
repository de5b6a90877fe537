#include "tools/umguard/info/recommendation.h"

// "CUDA for Tegra" says that the CPU caches pinned memory from this compute capability on: Xavier's.
enum { FIRST_COHERENT_TEGRA = 72 };

struct recommendation recommendation_for(const struct device *device)
{
    if (device->level != LEVEL_LIMITED)
        return (struct recommendation){"report", "nothing crashes here, and it finds what would on a limited device"};
    if (!device->traits[TRAIT_INTEGRATED])
        return (struct recommendation){"sync", "under share, kernels would reach their memory over the bus"};
    if (10 * device->major + device->minor < FIRST_COHERENT_TEGRA)
        return (struct recommendation){"sync", "share would use pinned memory, which this board's CPU does not cache"};
    return (struct recommendation){"share", "it waits least; if kernels slow down on its pinned memory, use sync"};
}
