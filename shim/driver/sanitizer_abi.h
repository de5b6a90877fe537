// The part of the binary interface of NVIDIA's Sanitizer API that umguard uses. It is declared here so that umguard
// builds without that API's headers. tools/check-entries holds it equal to them.
#pragma once

#include "shim/driver/abi.h"

typedef int san_result;

enum { SAN_SUCCESS = 0, SAN_ERROR_INVALID_PARAMETER = 1, SAN_ERROR_MAX_LIMIT_REACHED = 10 };

enum { SAN_DOMAIN_RESOURCE = 3, SAN_DOMAIN_LAUNCH = 5, SAN_DOMAIN_GRAPHS = 10 };
enum { SAN_RESOURCE_MODULE_LOADED = 9, SAN_RESOURCE_MODULE_UNLOAD_STARTING = 10 }; // with a struct san_module
enum { SAN_LAUNCH_BEGIN = 1 };                                                     // with a struct san_launch
enum { SAN_GRAPHS_NODE_LAUNCH_BEGIN = 4 };                                         // with a struct san_node

enum {
    SAN_INSTRUCTION_GLOBAL_MEMORY_ACCESS = 3,
    SAN_INSTRUCTION_DEVICE_SIDE_MALLOC = 11,
    SAN_INSTRUCTION_MEMCPY_ASYNC = 14,
    SAN_INSTRUCTION_DEVICE_ALIGNED_MALLOC = 18,
    SAN_INSTRUCTION_BULK_COPY_GLOBAL_TO_SHARED = 30,
    SAN_INSTRUCTION_BULK_COPY_SHARED_TO_GLOBAL = 35,
    SAN_INSTRUCTION_TMA_LOAD = 43,
};

struct san_module {
    cu_context context;
    cu_module module;
    size_t image_size;
    const char *image;
    void *library;
};

struct san_launch {
    cu_context context;
    cu_stream stream;
    void *stream_handle;
    cu_module module;
    cu_function function;
    const char *name;
    uint32_t shape[9];
    uint64_t grid;
    void *handle;
    cu_device device;
    cu_context api_context;
    cu_stream api_stream;
    void *api_stream_handle;
    uint32_t part;
};

struct san_node {
    cu_graph_exec exec;
    uint32_t launch_id;
    cu_graph_node node;
    int type;
    union {
        struct san_launch launch; // of a kernel
        uint64_t others[18];
    };
    uint32_t uploads; // the graph is being uploaded, not launched
};

typedef void san_callback(void *data, int domain, uint32_t id, const void *details);

// X(member, symbol, parameters). The last is only a sign of version 13.2, the first that tells a volatile
// access from a plain one.
#define SANITIZER_CALLS(X)                                                                          \
    X(describe, sanitizerGetResultString, (san_result, const char **))                              \
    X(subscribe, sanitizerSubscribe, (void **, san_callback *, void *))                             \
    X(enable, sanitizerEnableCallback, (uint32_t, void *, int, uint32_t))                           \
    X(add_patches, sanitizerAddPatches, (const void *, cu_context))                                 \
    X(choose_patch, sanitizerPatchInstructions, (int, cu_module, const char *))                     \
    X(patch, sanitizerPatchModule, (cu_module))                                                     \
    X(unpatch, sanitizerUnpatchModule, (cu_module))                                                 \
    X(set_launch_data, sanitizerSetLaunchCallbackData, (void *, cu_function, void *, const void *)) \
    X(is_recursive, sanitizerIsInsideRecursiveCallback, (uint32_t *))
