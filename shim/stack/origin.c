#include "shim/stack/origin.h"

#include <string.h>

#include "shim/stack/names.h"

// Each list is of globs, and ends in NULL.
// clang-format off
static const char *const runtime_modules[] = {"libcuda.so*", "libcudart.so*", "libcudart-*.so*", NULL};
static const char *const runtime_files[] = {
    "cuda_runtime.h", "cuda_runtime_api.h", "crt/device_functions.h", "crt/host_runtime.h", NULL};
// The static runtime lies in the program's own module, and each release hides its insides under another name.
static const char *const runtime_internals[] = {
    "libcudart_static_*", "__cuda*", "cudart::*", "__nv_init_managed_rt*", "__sti____cudaRegisterAll*", NULL};
// Not all of cuda*: programs have their own cudaCheck and cudaAllocMapped.
static const char *const runtime_calls[] = {
    "cudaMalloc*", "cudaFree*", "cudaHost*", "cudaLaunch*", "cudaMem*", "cudaStream*", "cudaEvent*", "cudaDevice*",
    "cudaThread*", "cudaGraph*", "cudaSetDevice", "cudaInitDevice", "cudaGetSymbol*", NULL};
static const char *const fortify_files[] = {
    "bits/string_fortified.h", "bits/strings_fortified.h", "bits/string3.h", "bits/stdio2.h", "bits/unistd.h",
    "bits/socket2.h", "bits/wchar2.h", NULL};
static const char *const cuda_library_modules[] = {
    "libcublas*.so*", "libcudnn*.so*", "libcufft*.so*", "libcusparse*.so*", "libcusolver*.so*", "libcurand.so*",
    "libcutensor*.so*", "libnpp*.so*", "libnccl.so*", "libnvinfer*.so*", "libnvjpeg.so*", NULL};
static const char *const system_modules[] = {
    "libc.so*", "libc-2.*.so", "libm.so*", "libpthread.so*", "ld-linux*", "linux-vdso*", "libstdc++.so*", "libc++.so*",
    "libgcc_s.so*", "libgfortran*.so*", "libasan.so*", "libtsan.so*", NULL};
static const char *const openmp_modules[] = {"libgomp*.so*", "libomp.so*", "libiomp5*.so*", "libnvomp.so*", NULL};
static const char *const system_files[] = {
    "include/c++/*", "include/thrust/*", "include/cub/*", "include/cccl/*", NULL};
static const char *const library_modules[] = {
    "/usr/lib*", "/lib/*", "/lib64/*", "site-packages/*", "dist-packages/*", "libmpi.so*", "libmpi_*.so*",
    "libmpich*.so*", "libmpicxx.so*", "libmpifort.so*", "libopen-pal.so*", "mca_*.so", "libmca_*.so*", "libuc?.so*",
    "libuct_*.so*", "libfabric.so*", NULL};
static const char *const library_files[] = {
    "/usr/include/*", "site-packages/*", "dist-packages/*", "thrust/thrust/*", "cub/cub/*", "libcudacxx/include/*",
    "include/cuda/std/*", "include/cuda/__*", "cuda/include/*", "targets/*-linux/include/*",
    "Kokkos_*.hpp", "Kokkos_*.cpp", "include/RAJA/*",
    "lib/python3.*", "lib64/python3.*", "lib/python3*.zip/*", "<frozen *", "<__array_function__ *", NULL};
// Triton's cache can be anywhere, but its launchers have one name.
static const char *const triton_paths[] = {".triton/cache/*", "__triton_launcher.*", NULL};
static const char *const library_functions[] = {"thrust::*", "cub::*", "cuda::std::*", "Kokkos::*", "RAJA::*", NULL};
// Used only for a frame that has no file, since a program may add its own code to these namespaces.
static const char *const standard_functions[] = {"std::*", "__gnu_cxx::*", NULL};
static const char *const interpreter_modules[] = {
    "libpython3*.so*", "libpypy3*.so", "python", "python3", "python3.?", "python3.??", "python3.???", "lib-dynload/*",
    "libffi*.so*", NULL};
// For an interpreter that is linked into a program of another name.
static const char *const interpreter_functions[] = {"_Py*", "PyObject_*", "PyEval_*", "PyBytes_*", "_TAIL_CALL_*", NULL};
// In libc. These show if the interpreter's loop was not found: it called from its JIT's code, or from a part that the
// compiler moved away.
static const char *const interpreter_starters[] = {"__libc_start_*", "start_thread", "*clone", "*clone3", NULL};
// clang-format on

static bool function_is_among(const char *function, const char *const *globs)
{
    return function && globs_match(globs, name_qualified(function));
}

// Whether torch.compile or Triton wrote the file. Inductor's cache can be anywhere too. It names a file "c" and a hash
// in base 32, and then one or more suffixes.
static bool is_generated(const char *path)
{
    enum { INDUCTOR_NAME_LENGTH = 52 };
    const char *name = path ? path_base(path) : "";
    return (name[0] == 'c' && strspn(name, "abcdefghijklmnopqrstuvwxyz234567") == INDUCTOR_NAME_LENGTH &&
            name[INDUCTOR_NAME_LENGTH] == '.') ||
           globs_match_path(triton_paths, path);
}

bool origin_is_openmp(const char *module)
{
    return globs_match_path(openmp_modules, module);
}

enum origin origin_of(const struct frame *frame)
{
    if (frame->python)
        return globs_match_path(library_files, frame->file) || is_generated(frame->file) ? ORIGIN_LIBRARY
                                                                                         : ORIGIN_PROGRAM;
    const char *module = frame->module ? path_base(frame->module) : NULL;
    if (frame->own || globs_match_path(fortify_files, frame->file))
        return ORIGIN_WRAPPER;
    if (frame->symbol && strstr(frame->symbol, "__device_stub_"))
        return ORIGIN_STUB;
    // The static runtime comes without debug information, so a function that has some is the program's.
    if (globs_match_path(runtime_modules, module) || globs_match_path(runtime_files, frame->file) ||
        function_is_among(frame->function, runtime_internals) ||
        (!frame->file && function_is_among(frame->function, runtime_calls)))
        return ORIGIN_RUNTIME;
    if (globs_match_path(cuda_library_modules, module))
        return ORIGIN_CUDA_LIBRARY;
    if (globs_match_path(system_modules, module) || origin_is_openmp(module) ||
        globs_match_path(system_files, frame->file))
        return ORIGIN_SYSTEM;
    if ((!frame->executable && globs_match_path(library_modules, frame->module)) || is_generated(frame->module) ||
        is_generated(frame->file) || globs_match_path(library_files, frame->file) ||
        function_is_among(frame->function, library_functions) ||
        (!frame->file && function_is_among(frame->function, standard_functions)))
        return ORIGIN_LIBRARY;
    return ORIGIN_PROGRAM;
}

bool origin_is_interpreter(const struct frame *frame)
{
    // The code that CPython's JIT makes lies in no module.
    return !frame->python && (!frame->module || globs_match_path(interpreter_modules, frame->module) ||
                              function_is_among(frame->function, interpreter_functions) ||
                              (globs_match_path(system_modules, frame->module) &&
                               function_is_among(frame->function, interpreter_starters)));
}

bool origin_is_python_loop(const struct frame *frame)
{
    return (frame->function && strstr(frame->function, "PyEval_Eval")) ||
           (frame->module && glob_matches_path("libpypy*", frame->module));
}
