// NVIDIA's runtime and libraries cannot start without the driver's private tables, which are not documented. This tells
// the user whose code asked for them, and what can be done about it.
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "tools/sim/driver/base.h"

#define PREFIX "simulated CUDA driver: "
#define NEEDS "needs the private tables of a real driver"

// The loader's list starts with the program.
static bool is_program(const struct link_map *file)
{
    return !file->l_prev;
}

static bool links_shared_runtime(const struct link_map *file)
{
    const char *names = NULL;
    for (const ElfW(Dyn) *entry = file->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_STRTAB) // the loader leaves the address relative where the section is read-only
            names = (const char *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < file->l_addr ? file->l_addr : 0));
    for (const ElfW(Dyn) *entry = file->l_ld; names && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && fnmatch("*libcudart*.so*", names + entry->d_un.d_val, 0) == 0)
            return true;
    return false;
}

static void explain_shared_runtime(const char *path)
{
    Dl_info own;
    dladdr((void *)explain_shared_runtime, &own);
    int folder_length = (int)(basename(own.dli_fname) - own.dli_fname);
    fprintf(stderr,
            PREFIX
            "NVIDIA's shared runtime, %s, was loaded in place of the simulated one, and " NEEDS ". If an RPATH "
            "led to it, put the libcudart of the same version from %.*s in LD_PRELOAD. If the program opens it by its "
            "path, have it use the soname.\n",
            path, folder_length, own.dli_fname);
}

static void explain(const struct link_map *caller)
{
    const char *name = is_program(caller) ? program_invocation_name : caller->l_name;
    if (fnmatch("libcudart*.so*", basename(caller->l_name), 0) == 0)
        explain_shared_runtime(name);
    else if (links_shared_runtime(caller))
        fprintf(stderr,
                PREFIX "%s is linked to the shared runtime, but other code in it " NEEDS ", as NVIDIA's static runtime "
                       "and libraries such as cuBLAS do. That code cannot be simulated.\n",
                name);
    else if (is_program(caller))
        fprintf(stderr,
                PREFIX
                "code in %s " NEEDS ", as NVIDIA's static runtime does, which nvcc links by default. That runtime "
                "cannot be simulated. Build with `nvcc -cudart shared`, or set CMAKE_CUDA_RUNTIME_LIBRARY=Shared.\n",
                name);
    else
        fprintf(stderr,
                PREFIX "code in the library %s " NEEDS ", as NVIDIA's static runtime does. Rebuilding the program will "
                       "not help. If you build that library, link it to the shared runtime; NVIDIA's own, such as "
                       "cuBLAS, cannot be "
                       "simulated.\n",
                name);
}

static bool is_first_from(const struct link_map *caller)
{
    static const struct link_map **told;
    static size_t told_count;
    LOCK();
    for (size_t i = 0; i < told_count; i++)
        if (told[i] == caller)
            return false;
    APPEND(told, told_count, caller);
    return true;
}

CUresult cuGetExportTable(const void **table, const CUuuid *id)
{
    REQUIRE(table && id);
    *table = NULL;
    // Not under the lock: dladdr1 takes the loader's, which is held while a library's constructor calls the driver.
    Dl_info place;
    const struct link_map *caller = NULL;
    if (!dladdr1(__builtin_return_address(0), &place, (void **)&caller, RTLD_DL_LINKMAP)) {
        LOCK();
        return base_lacks("cuGetExportTable");
    }
    if (is_first_from(caller))
        explain(caller);
    return CUDA_ERROR_NOT_SUPPORTED;
}
