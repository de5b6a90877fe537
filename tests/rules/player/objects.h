// The contexts, streams, events and memory that a trace names. All but managed memory are made on first use, in the
// context that is current then, and the name tells the kind:
//
//   contexts  0, 1: the primary context of that GPU. c...: a created context on GPU 0
//   streams   0: the null handle. legacy, thread: the explicit handles. s..., t...: blocking. n..., m...: non-blocking
//   memory    pinned..., pageable..., device..., array...; any other name is managed, and comes from `alloc`
//
// Memory holds one cell. Kernels add to its count, and copies and fills set its mark, so the order of device work
// never changes the result, while a host touch that comes too early does. Memory that is not managed starts marked.
#pragma once

#include <stdint.h>

#include "player.h"

enum { MEMORY_SIZE = 1024, MARK = 0x01010101 };

union cell {
    struct {
        uint32_t count, mark;
    };
    uint64_t whole;
};

struct context {
    const char *name;
    CUcontext handle;
    CUdevice device;
    CUmodule module;
    CUfunction add, hold;
};

struct memory {
    CUmemorytype type; // CU_MEMORYTYPE_UNIFIED for managed memory
    CUdeviceptr address;
    CUarray array;
};

struct context *objects_context(void);
void objects_use_context(const char *name);

// Forgets the current context and its streams and events, once the driver has destroyed them, and returns to context 0.
void objects_drop_context(void);

CUstream objects_stream(const char *name);
CUevent objects_event(const char *name);
struct memory *objects_memory(const char *name);
struct memory *objects_add_managed(const char *name);

// The name of a destroyed stream or event is free for a new one.
void objects_forget(const char *name);

static inline void *objects_pointer(CUdeviceptr address)
{
    return (void *)(uintptr_t)address;
}
