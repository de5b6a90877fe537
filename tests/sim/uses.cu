// Runs a body with callbacks of its own, to see what cpu_kernel.cuh declares.
#include "kernels/cpu_kernel.cuh"

#include <stdio.h>
#include <string.h>

static int words[8];
static char declared[64];

template <bool atomic> static void note(const void *address, size_t size, bool write)
{
    size_t end = strlen(declared);
    snprintf(declared + end, sizeof declared - end, "%c%td+%zu ", (atomic ? "RW" : "rw")[write],
             static_cast<const int *>(address) - words, size);
}

__host__ __device__ void use_body(int *data, volatile int *flag)
{
    cpu_kernel::reads(static_cast<const int *>(data), 2);
    cpu_kernel::writes(data + 2);
    cpu_kernel::reads(flag);
    cpu_kernel::atomic_add(data + 4, 1);
}

// This only has to compile.
__global__ void use(int *data, volatile int *flag)
{
    use_body(data, flag);
}

int main()
{
    int *data = words, *flag = words + 3;
    void *arguments[] = {&data, &flag};
    umguard_sim_launch launch = {arguments, {1, 1, 1}, {1, 1, 1},   reinterpret_cast<void *>(use_body),
                                 nullptr,   nullptr,   note<false>, note<true>};
    cpu_kernel::detail::thunk<int *, volatile int *>(&launch);
    use_body(data, flag); // outside a launch it declares nothing
    if (!strcmp(declared, "r0+8 w2+4 R3+4 R4+4 W4+4 "))
        return 0;
    fprintf(stderr, "declared %s\n", declared);
    return 1;
}
