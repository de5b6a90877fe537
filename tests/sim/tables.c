// Asks for the driver's private tables as it is loaded, as NVIDIA's libraries do when they start.
#include <cuda.h>
#include <stdlib.h>

__attribute__((constructor)) static void ask_twice(void)
{
    const void *table;
    for (int i = 0; i < 2; i++)
        if (cuGetExportTable(&table, &(CUuuid){{0}}) != CUDA_ERROR_NOT_SUPPORTED)
            abort();
}
