#include "mock_driver.h"

#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#undef cuGetProcAddress

int mock_exported(void)
{
    return MOCK_EXPORTED;
}

#define EXPORTED(symbol) int exported_##symbol(void) __asm__(#symbol) __attribute__((alias("mock_exported")));
EXPORTED(cuInit)
EXPORTED(cuDriverGetVersion)
EXPORTED(cuMemcpyHtoD)

static int legacy_form(void)
{
    return MOCK_LEGACY;
}

static int per_thread_form(void)
{
    return MOCK_PER_THREAD;
}

// Has arguments in both kinds of register, and on the stack. Each is one digit of the result.
static int wide(double a, long b, long c, long d, long e, long f, long g, long h, long i, float j)
{
    const long digits[] = {(long)a, b, c, d, e, f, g, h, i, (long)j};
    long number = 0;
    for (size_t at = 0; at < sizeof digits / sizeof *digits; at++)
        number = number * 10 + digits[at];
    return (int)number;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status)
{
    if (!name || !function || version == MOCK_VERSION_REFUSED)
        return CUDA_ERROR_INVALID_VALUE;
    *function = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? (void *)per_thread_form : (void *)legacy_form;
    if (strcmp(name, "cuLaunchWide") == 0)
        *function = (void *)wide;
    if (version == MOCK_VERSION_ABSENT)
        *function = NULL;
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}

// As WSL2's driver does, which is a loader for the rest of itself.
void *mock_look_up(void *handle, const char *symbol)
{
    return dlsym(handle, symbol);
}
