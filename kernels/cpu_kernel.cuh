// Lets a kernel run on the simulated driver as well as on a GPU. nvcc keeps no CPU code for a __global__ function, so
// its work goes in a __host__ __device__ body with the same parameters:
//
//     __host__ __device__ void scale_body(float *data, unsigned count)
//     {
//         for (unsigned i = cpu_kernel::index(); i < count; i += cpu_kernel::count())
//             data[i] *= 2;
//     }
//
//     __global__ void scale(float *data, unsigned count)
//     {
//         scale_body(data, count);
//     }
//     CPU_KERNEL(scale, scale_body);
//
// A GPU tells umguard which memory a kernel uses. The CPU cannot, so a body that is to be checked for races between
// streams also calls cpu_kernel::reads(&data[i]) or cpu_kernel::writes(&data[i]).
//
// On the CPU the threads of a grid run one after another, so a body cannot use shared memory or barriers. With NVIDIA's
// runtime CPU_KERNEL does nothing.
#pragma once

#include "../tools/sim/sim.h"

#include <cuda_runtime.h>
#include <dlfcn.h>
#include <time.h>
#include <type_traits>
#include <utility>

#define CPU_KERNEL(kernel, body) CPU_KERNEL_AT(kernel, body, __LINE__)
#define CPU_KERNEL_AT(kernel, body, line) CPU_KERNEL_NAMED(kernel, body, line)
#define CPU_KERNEL_NAMED(kernel, body, line) \
    static const bool cpu_kernel_##line __attribute__((unused)) = cpu_kernel::detail::bind(kernel, body)

#ifdef __CUDA_ARCH__
#define CPU_KERNEL_EITHER(on_gpu, on_cpu) (on_gpu)
#else
#define CPU_KERNEL_EITHER(on_gpu, on_cpu) (on_cpu)
#endif

namespace cpu_kernel
{
namespace detail
{

struct Thread {
    const umguard_sim_launch *launch;
    uint3 block;
    uint3 thread;
    int error;
};

inline Thread &self()
{
    static thread_local Thread thread;
    return thread;
}

template <typename T> void declare(T *pointer, size_t count, bool write)
{
    const umguard_sim_launch *launch = self().launch;
    if (!launch)
        return; // the program has called the body itself
    auto access = std::is_volatile<T>::value ? launch->atomic_access : launch->access;
    access((const void *)pointer, count * sizeof(T), write);
}

inline dim3 extent(const unsigned (&size)[3])
{
    return dim3(size[0], size[1], size[2]);
}

template <typename Visit> void each_position(dim3 size, uint3 &at, Visit visit)
{
    for (at.z = 0; at.z < size.z; at.z++)
        for (at.y = 0; at.y < size.y; at.y++)
            for (at.x = 0; at.x < size.x; at.x++)
                visit();
}

template <typename... Parameters, size_t... Index>
int run_grid(const umguard_sim_launch *launch, std::index_sequence<Index...>)
{
    auto body = reinterpret_cast<void (*)(Parameters...)>(launch->user);
    Thread &current = self();
    current = Thread{launch, {}, {}, 0};
    each_position(extent(launch->grid), current.block, [&] {
        each_position(extent(launch->block), current.thread,
                      [&] { body(*static_cast<Parameters *>(launch->arguments[Index])...); });
    });
    current.launch = nullptr;
    return current.error;
}

template <typename... Parameters> int thunk(const umguard_sim_launch *launch)
{
    return run_grid<Parameters...>(launch, std::index_sequence_for<Parameters...>());
}

template <typename... Parameters> bool bind(void (*kernel)(Parameters...), void (*body)(Parameters...))
{
    auto control = reinterpret_cast<umguard_sim_bind_kernel_fn *>(dlsym(RTLD_DEFAULT, "umguard_sim_bind_kernel"));
    if (!control)
        return false;
    const size_t sizes[] = {sizeof(Parameters)..., 0};
    control(reinterpret_cast<const void *>(kernel), thunk<Parameters...>, sizes, sizeof...(Parameters),
            reinterpret_cast<void *>(body));
    return true;
}

} // namespace detail

__host__ __device__ inline uint3 thread_idx()
{
    return CPU_KERNEL_EITHER(threadIdx, detail::self().thread);
}

__host__ __device__ inline uint3 block_idx()
{
    return CPU_KERNEL_EITHER(blockIdx, detail::self().block);
}

__host__ __device__ inline dim3 block_dim()
{
    return CPU_KERNEL_EITHER(blockDim, detail::extent(detail::self().launch->block));
}

__host__ __device__ inline dim3 grid_dim()
{
    return CPU_KERNEL_EITHER(gridDim, detail::extent(detail::self().launch->grid));
}

// This thread's place along x in the whole grid.
__host__ __device__ inline unsigned index()
{
    return block_idx().x * block_dim().x + thread_idx().x;
}

// The number of threads along x in the whole grid.
__host__ __device__ inline unsigned count()
{
    return grid_dim().x * block_dim().x;
}

// For a pointer that did not come as an argument: one loaded from memory, or the address of a __managed__ variable.
// Without it the CPU would go through the host's pages, which may be closed.
template <typename T> __host__ __device__ T *reach(T *pointer)
{
    return CPU_KERNEL_EITHER(pointer, (T *)detail::self().launch->reach((const void *)pointer));
}

// These declare a use of `count` elements to the simulated Sanitizer API, and do nothing on a GPU. The use of a pointer
// to volatile counts as atomic.
template <typename T> __host__ __device__ void reads(T *pointer, size_t count = 1)
{
    CPU_KERNEL_EITHER(void(), detail::declare(pointer, count, false));
}

template <typename T> __host__ __device__ void writes(T *pointer, size_t count = 1)
{
    CPU_KERNEL_EITHER(void(), detail::declare(pointer, count, true));
}

// Fails the launch, and with it the context.
__host__ __device__ inline void trap()
{
    CPU_KERNEL_EITHER(__trap(), void(detail::self().error = cudaErrorLaunchFailure));
}

template <typename T> __host__ __device__ T tex2d(cudaTextureObject_t texture, float x, float y)
{
#ifdef __CUDA_ARCH__
    return tex2D<T>(texture, x, y);
#else
    T texel{};
    if (!detail::self().launch->sample(texture, x, y, &texel, sizeof texel))
        trap();
    return texel;
#endif
}

// For int, unsigned and unsigned long long. It declares its own use.
template <typename T> __host__ __device__ T atomic_add(T *target, T value)
{
    reads<volatile T>(target);
    writes<volatile T>(target);
    return CPU_KERNEL_EITHER(atomicAdd(target, value), __atomic_fetch_add(target, value, __ATOMIC_RELAXED));
}

// Keeps the kernel running for this long. Call it from one thread: on the CPU the threads' times add up.
__host__ __device__ inline void linger(unsigned microseconds)
{
#ifdef __CUDA_ARCH__
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < microseconds * 1000ull);
#else
    timespec left = {microseconds / 1000000, microseconds % 1000000 * 1000L};
    while (nanosleep(&left, &left) != 0) {
    }
#endif
}

} // namespace cpu_kernel
