// The part of the CUDA driver's binary interface that umguard uses. It is declared here, and not taken from cuda.h,
// so that one build serves every driver version and needs no toolkit. tests/unit/abi.c holds it equal to cuda.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef int cu_result;
typedef int cu_device;
typedef uintptr_t cu_pointer;

typedef struct CUarray_st *cu_array;
typedef struct CUctx_st *cu_context;
typedef struct CUevent_st *cu_event;
typedef struct CUfunc_st *cu_function; // or a CUkernel: launches take both
typedef struct CUgraph_st *cu_graph;
typedef struct CUgraphExec_st *cu_graph_exec;
typedef struct CUgraphNode_st *cu_graph_node;
typedef struct CUgreenCtx_st *cu_green_context;
typedef struct CUmemPoolHandle_st *cu_pool;
typedef struct CUmod_st *cu_module; // or a CUlibrary
typedef struct CUstream_st *cu_stream;

typedef void (*cu_host_function)(void *data);
typedef void (*cu_stream_callback)(cu_stream stream, cu_result status, void *data);

#define DRV_STREAM_LEGACY ((cu_stream)1)
#define DRV_STREAM_PER_THREAD ((cu_stream)2)

enum {
    DRV_SUCCESS = 0,
    DRV_ERROR_INVALID_VALUE = 1,
    DRV_ERROR_INVALID_DEVICE = 101,
    DRV_ERROR_INVALID_HANDLE = 400,
    DRV_ERROR_NOT_FOUND = 500,
    DRV_ERROR_NOT_READY = 600,
    DRV_ERROR_NOT_PERMITTED = 800,
    DRV_ERROR_NOT_SUPPORTED = 801,
};

// The errors after which a context runs no more work: the driver's end, a fault of the hardware, and a kernel's death.
#define DRV_FATAL_ERRORS 4, 214, 220, 226, 700, 702, 709, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911, 999

enum {
    DRV_ATTRIBUTE_INTEGRATED = 18,
    DRV_ATTRIBUTE_TEXTURE_WIDTH = 21,
    DRV_ATTRIBUTE_CAPABILITY_MAJOR = 75,
    DRV_ATTRIBUTE_CAPABILITY_MINOR = 76,
    DRV_ATTRIBUTE_MANAGED_MEMORY = 83,
    DRV_ATTRIBUTE_PAGEABLE_ACCESS = 88,
    DRV_ATTRIBUTE_CONCURRENT_ACCESS = 89,
    DRV_ATTRIBUTE_REGISTERED_AT_HOST_ADDRESS = 91,
    DRV_ATTRIBUTE_HOST_PAGE_TABLES = 100,
    DRV_ATTRIBUTE_DIRECT_HOST_ACCESS = 101,
    DRV_ATTRIBUTE_TENSOR_MAPS = 127,
};

enum {
    DRV_POINTER_MEMORY_TYPE = 2,
    DRV_POINTER_BUFFER_ID = 7,
    DRV_POINTER_IS_MANAGED = 8,
    DRV_POINTER_RANGE_START = 11,
    DRV_POINTER_RANGE_SIZE = 12,
    DRV_POINTER_POOL = 17,
};

enum {
    DRV_ADVISE_SET_READ_MOSTLY = 1,
    DRV_ADVISE_UNSET_READ_MOSTLY = 2,
    DRV_ADVISE_SET_PREFERRED = 3,
    DRV_ADVISE_UNSET_PREFERRED = 4,
    DRV_ADVISE_SET_ACCESSED_BY = 5,
    DRV_ADVISE_UNSET_ACCESSED_BY = 6,
};

enum {
    DRV_RANGE_READ_MOSTLY = 1,
    DRV_RANGE_PREFERRED = 2,
    DRV_RANGE_ACCESSED_BY = 3,
    DRV_RANGE_PREFETCHED = 4,
    DRV_RANGE_PREFERRED_TYPE = 5,
    DRV_RANGE_PREFERRED_ID = 6,
    DRV_RANGE_PREFETCHED_TYPE = 7,
    DRV_RANGE_PREFETCHED_ID = 8,
};

enum {
    DRV_NODE_KERNEL = 0,
    DRV_NODE_COPY = 1,
    DRV_NODE_FILL = 2,
    DRV_NODE_HOST = 3,
    DRV_NODE_GRAPH = 4,
    DRV_NODE_EMPTY = 5,
    DRV_NODE_EVENT_WAIT = 6,
    DRV_NODE_EVENT_RECORD = 7,
    DRV_NODE_SEMAPHORE_SIGNAL = 8,
    DRV_NODE_SEMAPHORE_WAIT = 9,
    DRV_NODE_MEMORY_OPERATIONS = 12,
    DRV_NODE_CONDITIONAL = 13,
    DRV_NODE_COPY_BATCH = 14,
    DRV_NODE_FABRIC_BATCH = 18,
};

enum { DRV_DEVICE_CPU = -1, DRV_DEVICE_INVALID = -2 };
enum { DRV_ATTACH_GLOBAL = 1, DRV_ATTACH_HOST = 2, DRV_ATTACH_SINGLE = 4 };
enum { DRV_MEMORY_HOST = 1, DRV_MEMORY_DEVICE = 2, DRV_MEMORY_ARRAY = 3, DRV_MEMORY_UNIFIED = 4 };
enum { DRV_LOCATION_INVALID = 0, DRV_LOCATION_DEVICE = 1, DRV_LOCATION_HOST = 2 };
enum { DRV_HOST_PORTABLE = 1, DRV_HOST_MAPPED = 2, DRV_HOST_IO_MEMORY = 4, DRV_HOST_READ_ONLY = 8 };
enum { DRV_HOST_WRITE_COMBINED = 4 }; // of an allocation, not of a registration
enum { DRV_EXTRA_END = 0, DRV_EXTRA_BUFFER = 1, DRV_EXTRA_BUFFER_SIZE = 2 };
enum { DRV_EVENT_NO_TIMING = 2, DRV_EVENT_EXTERNAL = 1 };
enum { DRV_CAPTURE_NONE = 0, DRV_CAPTURE_MODE_RELAXED = 2 };
enum { DRV_STREAM_NON_BLOCKING = 1 };
enum { DRV_CONTEXT_BLOCKING_SYNC = 4 };
enum { DRV_LOOKUP_PER_THREAD = 2 };
enum { DRV_POOL_MANAGED = 2 };
enum { DRV_OPERAND_POINTER = 1 };
enum { DRV_SOURCE_READ_DURING_CALL = 2 };
enum { DRV_LAUNCH_PROGRAMMATIC_EVENT = 7, DRV_LAUNCH_COMPLETION_EVENT = 12 };

struct cu_ipc_handle {
    char bytes[64];
};

// It is passed by value, and umguard reads none of it.
struct cu_egl_frame {
    void *planes[3];
    unsigned format[9];
};

struct cu_location {
    int type;
    int id;
};

struct cu_side_2d {
    size_t x, y;
    int type;
    const void *host;
    cu_pointer device;
    cu_array array;
    size_t pitch;
};

struct cu_copy_2d {
    struct cu_side_2d source, target;
    size_t width, height;
};

struct cu_side_3d {
    size_t x, y, z, level;
    int type;
    const void *host;
    cu_pointer device;
    cu_array array;
    cu_context context; // of a peer copy
    size_t pitch, height;
};

struct cu_copy_3d {
    struct cu_side_3d source, target;
    size_t width, height, depth;
};

struct cu_batch_side {
    int type;
    union {
        struct {
            cu_pointer pointer;
            size_t row_length, height; // in elements; 0 where they are the copy's own
            struct cu_location hint;
        };
        struct {
            cu_array array;
            size_t x, y, z;
        };
    };
};

struct cu_batch_copy {
    struct cu_batch_side source, target;
    size_t width, height, depth;
    int order;
    unsigned flags;
};

struct cu_batch_attributes {
    int order;
    struct cu_location hints[2];
    unsigned flags;
};

struct cu_fabric_side {
    int type;
    cu_pointer pointer;
    struct cu_location hint;
};

struct cu_fabric_copy {
    struct cu_fabric_side source, target;
    size_t size;
    unsigned flags;
};

struct cu_array_shape {
    size_t width, height, depth;
    int format;
    unsigned channels, flags;
};

struct cu_fill_node {
    cu_pointer target;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
};

struct cu_kernel_node {
    cu_function function;
    unsigned shape[7];
    void **parameters, **extra;
    cu_function kernel; // these two only from CUDA 12 on
    cu_context context;
};

// The parts of CUgraphNodeParams that can hold an operand, an event or a graph.
struct cu_node {
    int type;
    int reserved[3];
    union {
        struct {
            int flags, reserved;
            cu_context context;
            struct cu_copy_3d parameters;
        } copy;
        struct cu_fill_node fill;
        struct cu_kernel_node kernel;
        cu_graph graph;
        cu_event event;
    };
};

struct cu_edge {
    unsigned char data[8];
};

struct cu_tensor_map {
    uint32_t words[32] __attribute__((aligned(128)));
};

struct cu_launch_attribute {
    int id;
    uint64_t value[8];
};

struct cu_launch_config {
    unsigned shape[7];
    cu_stream stream;
    const struct cu_launch_attribute *attributes;
    unsigned attribute_count;
};

struct cu_device_launch {
    cu_function function;
    unsigned shape[7];
    cu_stream stream;
    void **parameters;
};

// The first member of CUmemPoolProps.
struct cu_pool_head {
    int type;
};
