#include "tools/sim/runtime/image.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "tools/sim/runtime/fatbin.h"

enum { NESTED_LAUNCHES = 8 };

struct launch_shape {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};

struct image {
    const void *fatbin;
    void *loaded;      // a CUlibrary or a CUmodule
    CUcontext context; // that a module is or was in
};

struct symbol {
    SLIST_ENTRY(symbol) link;
    struct image *image;
    const void *host; // for a managed variable, the pointer through which host code reaches it
    const char *name;
    enum { KERNEL, VARIABLE, MANAGED } kind;
    CUfunction function;
    CUdeviceptr address;
    size_t size;
};

// A CPU body, which may be bound before or after its kernel is registered.
struct binding {
    SLIST_ENTRY(binding) link;
    const void *kernel;
    umguard_sim_body *body;
    void *user;
    size_t count;
    size_t sizes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SLIST_HEAD(, symbol) symbols;
static SLIST_HEAD(, binding) bindings;

static _Thread_local struct launch_shape shapes[NESTED_LAUNCHES];
static _Thread_local size_t shape_count;

// Registration has no way to fail.
static void *allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        abort();
    return memory;
}

umguard_sim_bind_kernel_fn umguard_sim_bind_kernel;

void umguard_sim_bind_kernel(const void *kernel, umguard_sim_body *body, const size_t *sizes, size_t count, void *user)
{
    struct binding *binding = allocate(sizeof *binding + count * sizeof *sizes);
    *binding = (struct binding){.kernel = kernel, body, user, count};
    memcpy(binding->sizes, sizes, count * sizeof *sizes);
    pthread_mutex_lock(&lock);
    SLIST_INSERT_HEAD(&bindings, binding, link);
    pthread_mutex_unlock(&lock);
}

static cudaError_t load_kernel(struct symbol *symbol)
{
    const struct binding *binding;
    SLIST_FOREACH(binding, &bindings, link)
        if (binding->kernel == symbol->host)
            break;
    if (binding)
        runtime.register_kernel(symbol->name, binding->body, binding->sizes, binding->count, binding->user);
    if (!runtime.uses_libraries)
        return DRIVER(cuModuleGetFunction, &symbol->function, symbol->image->loaded, symbol->name);
    CUkernel kernel = NULL;
    TRY(DRIVER(cuLibraryGetKernel, &kernel, symbol->image->loaded, symbol->name));
    symbol->function = (CUfunction)kernel;
    return cudaSuccess;
}

static cudaError_t load_variable(struct symbol *symbol)
{
    void *loaded = symbol->image->loaded;
    runtime.register_variable(symbol->name, symbol->size,
                              fatbin_initial_value(symbol->image->fatbin, symbol->name, symbol->size),
                              symbol->kind == MANAGED);
    if (!runtime.uses_libraries)
        TRY(DRIVER(cuModuleGetGlobal, &symbol->address, NULL, loaded, symbol->name));
    else if (symbol->kind == MANAGED)
        TRY(DRIVER(cuLibraryGetManaged, &symbol->address, NULL, loaded, symbol->name));
    else
        TRY(DRIVER(cuLibraryGetGlobal, &symbol->address, NULL, loaded, symbol->name));
    if (symbol->kind == MANAGED)
        *(void **)symbol->host = (void *)symbol->address;
    return cudaSuccess;
}

static cudaError_t load(struct image *image)
{
    if (image->loaded)
        return cudaSuccess;
    if (runtime.uses_libraries) {
        TRY(DRIVER(cuLibraryLoadData, (CUlibrary *)&image->loaded, image->fatbin, NULL, NULL, 0, NULL, NULL, 0));
    } else {
        TRY(DRIVER(cuCtxGetCurrent, &image->context));
        TRY(DRIVER(cuModuleLoadData, (CUmodule *)&image->loaded, image->fatbin));
    }
    struct symbol *symbol;
    SLIST_FOREACH(symbol, &symbols, link)
        if (symbol->image == image && symbol->kind != KERNEL)
            TRY(load_variable(symbol));
    return cudaSuccess;
}

static struct symbol *find(const void *host, bool kernel)
{
    struct symbol *symbol;
    SLIST_FOREACH(symbol, &symbols, link) {
        if (!symbol->image->fatbin || (symbol->kind == KERNEL) != kernel)
            continue;
        if (host == symbol || host == (symbol->kind == MANAGED ? (void *)symbol->address : symbol->host))
            break;
    }
    return symbol;
}

cudaError_t image_function(const void *kernel, CUfunction *function)
{
    TRY(runtime_enter());
    pthread_mutex_lock(&lock);
    struct symbol *symbol = find(kernel, true);
    cudaError_t result = symbol ? load(symbol->image) : cudaErrorInvalidDeviceFunction;
    if (!result && !symbol->function)
        result = load_kernel(symbol);
    *function = result ? NULL : symbol->function;
    pthread_mutex_unlock(&lock);
    return runtime_note(result);
}

cudaError_t image_context_function(const void *kernel, CUfunction *function)
{
    TRY(image_function(kernel, function));
    return runtime.uses_libraries ? DRIVER(cuKernelGetFunction, function, (CUkernel)*function) : cudaSuccess;
}

int image_architecture(const void *kernel, int device_architecture)
{
    pthread_mutex_lock(&lock);
    const struct symbol *symbol = find(kernel, true);
    int architecture = fatbin_architecture(symbol ? symbol->image->fatbin : NULL, device_architecture);
    pthread_mutex_unlock(&lock);
    return architecture;
}

cudaError_t image_variable(const void *host, char **address, size_t *size)
{
    TRY(runtime_enter());
    pthread_mutex_lock(&lock);
    struct symbol *symbol = host ? find(host, false) : NULL;
    cudaError_t result = symbol ? load(symbol->image) : cudaErrorInvalidSymbol;
    *address = result ? NULL : (char *)symbol->address;
    *size = result ? 0 : symbol->size;
    pthread_mutex_unlock(&lock);
    return runtime_note(result);
}

void image_forget(CUcontext context)
{
    pthread_mutex_lock(&lock);
    struct symbol *symbol;
    SLIST_FOREACH(symbol, &symbols, link) {
        if (context && symbol->image->context == context) {
            symbol->image->loaded = NULL;
            symbol->function = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
}

cudaError_t image_restore(CUcontext context)
{
    cudaError_t result = cudaSuccess;
    pthread_mutex_lock(&lock);
    const struct symbol *symbol;
    SLIST_FOREACH(symbol, &symbols, link)
        if (!result && symbol->image->fatbin && symbol->image->context == context)
            result = load(symbol->image);
    pthread_mutex_unlock(&lock);
    return result;
}

static void add_symbol(struct symbol description)
{
    struct symbol *symbol = allocate(sizeof *symbol);
    *symbol = description;
    pthread_mutex_lock(&lock);
    SLIST_INSERT_HEAD(&symbols, symbol, link);
    pthread_mutex_unlock(&lock);
}

// nvcc passes further parameters to the three calls that register a symbol. None matters here.
UNDECLARED(void, __cudaRegisterFunction, (struct image * image, const void *host, const char *device, const char *name))
{
    (void)device;
    add_symbol((struct symbol){.image = image, host, name, KERNEL});
}

UNDECLARED(void, __cudaRegisterVar,
           (struct image * image, const void *host, const char *device, const char *name, int external, size_t size))
{
    (void)device;
    if (!external)
        add_symbol((struct symbol){.image = image, host, name, VARIABLE, .size = size});
}

UNDECLARED(void, __cudaRegisterManagedVar,
           (struct image * image, void **host, const char *device, const char *name, int external, size_t size))
{
    (void)device;
    if (!external)
        add_symbol((struct symbol){.image = image, host, name, MANAGED, .size = size});
}

UNDECLARED(struct image *, __cudaRegisterFatBinary, (const void *fatbin))
{
    struct image *image = allocate(sizeof *image);
    image->fatbin = fatbin;
    return image;
}

UNDECLARED(void, __cudaRegisterFatBinaryEnd, (struct image * image))
{
    (void)image;
}

// What is loaded stays so: other threads and later destructors may still touch its variables.
UNDECLARED(void, __cudaUnregisterFatBinary, (struct image * image))
{
    pthread_mutex_lock(&lock);
    image->fatbin = NULL;
    pthread_mutex_unlock(&lock);
}

UNDECLARED(char, __cudaInitModule, (struct image * image))
{
    // A kernel's body or a callback may be the first host code to name a variable, and must not call the driver.
    pthread_mutex_lock(&lock);
    bool loaded = image->loaded;
    pthread_mutex_unlock(&lock);
    if (loaded || runtime_enter())
        return (char)loaded;
    pthread_mutex_lock(&lock);
    loaded = load(image) == cudaSuccess;
    pthread_mutex_unlock(&lock);
    return (char)loaded;
}

UNDECLARED(cudaError_t, __cudaGetKernel, (cudaKernel_t * handle, const void *kernel))
{
    REQUIRE(handle);
    pthread_mutex_lock(&lock);
    *handle = (cudaKernel_t)find(kernel, true);
    pthread_mutex_unlock(&lock);
    return runtime_note(*handle ? cudaSuccess : cudaErrorInvalidDeviceFunction);
}

cudaError_t cudaGetKernel(cudaKernel_t *handle, const void *kernel)
{
    return __cudaGetKernel(handle, kernel);
}

UNDECLARED(unsigned, __cudaPushCallConfiguration, (dim3 grid, dim3 block, size_t shared, cudaStream_t stream))
{
    if (shape_count == NESTED_LAUNCHES)
        return runtime_note(cudaErrorMemoryAllocation);
    shapes[shape_count++] = (struct launch_shape){grid, block, shared, stream};
    return cudaSuccess;
}

UNDECLARED(cudaError_t, __cudaPopCallConfiguration, (dim3 * grid, dim3 *block, size_t *shared, cudaStream_t *stream))
{
    TRY(shape_count ? cudaSuccess : cudaErrorMissingConfiguration);
    const struct launch_shape *shape = &shapes[--shape_count];
    *grid = shape->grid;
    *block = shape->block;
    *shared = shape->shared;
    *stream = shape->stream;
    return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol)
{
    REQUIRE(address);
    size_t size;
    return image_variable(symbol, (char **)address, &size);
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    REQUIRE(size);
    char *address;
    return image_variable(symbol, &address, size);
}
