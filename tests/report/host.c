// A driver-API program whose touches come from odd places. The first argument names the place.
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tools/umguard/info/libcuda.h"

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void __libc_free(void *memory);

// A request for this much makes the allocator touch managed memory.
enum { MANAGED_SIZE = 54321 };

static struct libcuda driver;
static cu_function kernel;
static volatile int *managed;
static __thread volatile bool in_allocator;

static void launch(void)
{
    if (driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL) != DRV_SUCCESS)
        errx(1, "cannot launch");
}

static void start(void)
{
    static const char ptx[] = ".version 3.2\n.target sm_30\n.address_size 64\n.visible .entry idle() { ret; }\n";
    cu_context context = NULL;
    cu_module module = NULL;
    cu_pointer address = 0;
    if (libcuda_open(&driver) || driver.cuInit(0) || driver.cuDevicePrimaryCtxRetain(&context, 0) ||
        driver.cuCtxSetCurrent(context) || driver.cuModuleLoadData(&module, ptx) ||
        driver.cuModuleGetFunction(&kernel, module, "idle") ||
        driver.cuMemAllocManaged(&address, 4096, DRV_ATTACH_GLOBAL))
        errx(1, "cannot start");
    managed = (int *)address;
}

// An allocator that holds a lock would hang here. A wait for the GPU needs the driver, which allocates as it likes.
static void allocator_enter(const void *caller)
{
    static const char news[] = "the allocator is entered by ";
    if (!in_allocator)
        return;
    Dl_info module = {.dli_fname = "?"};
    dladdr(caller, &module);
    struct iovec line[] = {
        {(void *)news, sizeof news - 1}, {(void *)module.dli_fname, strlen(module.dli_fname)}, {"\n", 1}};
    if (writev(STDERR_FILENO, line, 3) < 0)
        _exit(3);
}

void *malloc(size_t size)
{
    allocator_enter(__builtin_return_address(0));
    if (size == MANAGED_SIZE) {
        in_allocator = true;
        *managed = 1; // in the allocator
        in_allocator = false;
    }
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocator_enter(__builtin_return_address(0));
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    allocator_enter(__builtin_return_address(0));
    return __libc_realloc(memory, size);
}

void free(void *memory)
{
    if (memory)
        allocator_enter(__builtin_return_address(0));
    __libc_free(memory);
}

static void *touch_in_allocator(void *unused)
{
    free(malloc(MANAGED_SIZE));
    return unused;
}

// As a JIT compiler does. The shared libgcc then sorts the entries, with malloc, at its next use.
static void register_code(void)
{
    static const struct __attribute__((packed, aligned(8))) {
        uint32_t common_size, common_id;
        uint8_t common[8];
        uint32_t entry_size, back;
        uint64_t start, length;
        uint32_t end;
    } table = {12, 0, {1, 0, 1, 0x78, 16}, 20, 20, 0x1000, 16, 0};
    void *libgcc = dlopen("libgcc_s.so.1", RTLD_NOW | RTLD_GLOBAL);
    void (*add)(const void *) = libgcc ? dlsym(libgcc, "__register_frame") : NULL;
    if (!add)
        errx(1, "%s", dlerror());
    add(&table);
}

static void touch_on_new_thread(void)
{
    launch();
    register_code();
    pthread_t thread;
    if (pthread_create(&thread, NULL, touch_in_allocator, NULL) != 0 || pthread_join(thread, NULL) != 0)
        errx(1, "cannot run a thread");
}

static void touch(void)
{
    *managed = 1; // the plain touch
}

// Moves each file to the first path, and has it launch and then touch. The last one only launches, before it goes.
static void run_plugins(char **paths)
{
    for (char **path = paths + 1; *path; path++) {
        void *plugin = rename(*path, *paths) == 0 ? dlopen(*paths, RTLD_NOW) : NULL;
        void (*call)(void (*)(void)) = plugin ? dlsym(plugin, "plugin_call") : NULL;
        if (!call)
            errx(1, "cannot load %s", *path);
        printf("%p\n", (void *)call);
        for (int step = 0; step < (path[1] ? 2 : 1); step++)
            call(step ? touch : launch);
        dlclose(plugin);
    }
    touch();
}

int main(int argc, char **argv)
{
    start();
    if (argc > 2) {
        run_plugins(argv + 2);
    } else if (strcmp(argv[1], "allocator") == 0) {
        touch_on_new_thread();
    } else {
        launch();
        touch();
    }
    if (strcmp(argv[1], "_exit") == 0)
        _exit(0);
    if (strcmp(argv[1], "quick_exit") == 0)
        quick_exit(0);
    if (strcmp(argv[1], "exec") == 0)
        execlp("true", "true", NULL);
}
