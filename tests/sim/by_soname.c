// Opens the library that its argument names, as ctypes does, and uses it by the facts of that release. It includes no
// header of CUDA's, so it shares no layout with the simulation.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

// Every parameter here is an integer or a pointer.
#define CALL(symbol, ...) call(symbol, (const intptr_t[6]){__VA_ARGS__})
#define OK(...) CHECK(CALL(__VA_ARGS__) == 0)
#define AT(object) ((intptr_t)(object))

enum { ATTACH_GLOBAL = 1, MANAGED_MEMORY = 3, PREFERRED_LOCATION = 3, ASK_PREFERRED_LOCATION = 2, CPU = -1 };

static const struct release {
    const char *soname;
    int version;
    const char *get_properties;
    size_t properties_size, concurrent_access_offset;
    size_t pointer_attributes_size, pointer_type_offset;
    size_t function_attributes_size;
} releases[] = {
    {"libcudart.so.10.2", 10020, "cudaGetDeviceProperties", 712, 676, 40, 4, 56},
    {"libcudart.so.11.0", 11080, "cudaGetDeviceProperties", 728, 676, 24, 0, 56},
    {"libcudart.so.12", 12090, "cudaGetDeviceProperties", 728, 676, 24, 0, 144},
    {"libcudart.so.12", 12090, "cudaGetDeviceProperties_v2", 1032, 676, 24, 0, 144},
    {"libcudart.so.13", 13000, "cudaGetDeviceProperties", 1008, 656, 88, 0, 144},
};

static const char *soname;
static void *library;
static _Alignas(8) unsigned char room[2048];

// By its version, as the loader binds a program that was linked to NVIDIA's library.
static void *find(const char *symbol)
{
    void *function = dlvsym(library, symbol, basename(soname));
    CHECK(function);
    return function;
}

static int call(const char *symbol, const intptr_t *with)
{
    int (*function)(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t, intptr_t) = find(symbol);
    return function(with[0], with[1], with[2], with[3], with[4], with[5]);
}

// Returns how many bytes of `room` the call wrote.
static size_t fill(const char *symbol, intptr_t subject)
{
    enum { UNTOUCHED = 0xa5 };
    memset(room, UNTOUCHED, sizeof room);
    OK(symbol, AT(room), subject);
    size_t size = sizeof room;
    while (size && room[size - 1] == UNTOUCHED)
        size--;
    return size;
}

static int int_at(size_t offset)
{
    int value;
    memcpy(&value, room + offset, sizeof value);
    return value;
}

// A structure's padding may be left as it was.
static void expect_size(size_t written, size_t size)
{
    CHECK(written <= size && written + sizeof(int) >= size);
}

static const void *register_kernel(void)
{
    static const char kernel, image[64];
    void *(*register_image)(const void *) = find("__cudaRegisterFatBinary");
    void (*register_function)(void *, const void *, const char *, const char *) = find("__cudaRegisterFunction");
    register_function(register_image(image), &kernel, "kernel", "kernel");
    return &kernel;
}

static void use_runtime(const struct release *release)
{
    int version, *managed;
    OK("cudaRuntimeGetVersion", AT(&version));
    CHECK(version == release->version);
    OK("cudaMallocManaged", AT(&managed), sizeof *managed, ATTACH_GLOBAL);

    expect_size(fill(release->get_properties, 0), release->properties_size);
    CHECK(int_at(release->concurrent_access_offset) == 1 && int_at(release->concurrent_access_offset - 4) == 0);
    expect_size(fill("cudaPointerGetAttributes", AT(managed)), release->pointer_attributes_size);
    CHECK(int_at(release->pointer_type_offset) == MANAGED_MEMORY);
    expect_size(fill("cudaFuncGetAttributes", AT(register_kernel())), release->function_attributes_size);
    OK("cudaProfilerStart", 0);
    if (version >= 13000) {
        CHECK(!dlsym(library, "cudaThreadSynchronize") && !dlsym(library, "cudaGetDeviceProperties_v2"));
        return;
    }

    int preferred;
    OK("cudaMemAdvise", AT(managed), sizeof *managed, PREFERRED_LOCATION, CPU);
    OK("cudaMemRangeGetAttribute", AT(&preferred), sizeof preferred, ASK_PREFERRED_LOCATION, AT(managed),
       sizeof *managed);
    CHECK(preferred == CPU);
    OK("cudaMemPrefetchAsync", AT(managed), sizeof *managed, 0, 0);
    OK("cudaMemsetAsync", AT(managed), 1, sizeof *managed, 0);
    OK("cudaThreadSynchronize", 0);
    CHECK(*managed == 0x01010101);
    if (version < 12000)
        OK("cudaProfilerInitialize", AT("settings"), AT("output"), 0);
}

// These are the results of NVIDIA's library with no tool attached.
static void use_nvtx(void)
{
    CHECK(CALL("nvtxRangePushA", AT("range")) == -2 && CALL("nvtxRangePop", 0) == -2);
    uint64_t (*start_range)(const char *) = find("nvtxRangeStartA");
    void *(*create_domain)(const char *) = find("nvtxDomainCreateA");
    CHECK(start_range("range") == 0 && create_domain("domain") == NULL);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    soname = argv[1];
    library = dlopen(soname, RTLD_NOW);
    CHECK(library);
    if (strcmp(soname, "libnvToolsExt.so.1") == 0) {
        use_nvtx();
        puts(soname);
    }
    for (size_t i = 0; i < sizeof releases / sizeof *releases; i++) {
        if (strcmp(basename(soname), releases[i].soname) == 0) {
            use_runtime(&releases[i]);
            puts(soname);
        }
    }
}
