// Fences that reach the driver as Kokkos's do: through several functions and a lambda.
extern "C" {
#include "tests/syncs/gpu.h"
}

namespace Kokkos
{

template <class Function> static void profile_fence_event(Function function)
{
    function();
}

static void cuda_device_synchronize()
{
    profile_fence_event([] { MUST(cuCtxSynchronize()); });
}

void fence()
{
    cuda_device_synchronize();
}

void deep_copy()
{
    fence(); // the library's first
    fence(); // the library's second
}

} // namespace Kokkos

static void launch(uint64_t *data)
{
    void *arguments[] = {&data, &data};
    MUST(cuLaunchKernel(gpu_mix, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
}

int main()
{
    gpu_start();
    uint64_t *data = gpu_managed(sizeof *data, CU_MEM_ATTACH_GLOBAL);
    launch(data);
    Kokkos::fence(); // the spare fence
    launch(data);
    Kokkos::fence(); // the fence that stays
    *data = 0;
    Kokkos::deep_copy();
}
