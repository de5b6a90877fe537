#include "shim/touch/place.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

#include "shim/base/code.h"

static struct {
    _Atomic uintptr_t start, end;
} allocator[7];

void place_start(void)
{
    const void *functions[COUNT(allocator)] = {FIRST(malloc),   FIRST(calloc),        FIRST(realloc),       FIRST(free),
                                               FIRST(memalign), FIRST(aligned_alloc), FIRST(posix_memalign)};
    for (size_t i = 0; i < COUNT(allocator); i++) {
        Dl_info unused;
        const ElfW(Sym) *symbol = NULL;
        allocator[i].start = (uintptr_t)functions[i];
        if (dladdr1(functions[i], &unused, (void **)&symbol, RTLD_DL_SYMENT) && symbol)
            allocator[i].end = allocator[i].start + symbol->st_size;
    }
}

enum in_allocator place_in_allocator(const struct stack *stack)
{
    bool left_library = false;
    for (uint32_t depth = 0; stack && depth < stack->depth; depth++) {
        left_library |= stack->modules[depth] != stack->modules[0];
        for (size_t i = 0; i < COUNT(allocator); i++)
            if (allocator[i].start <= stack->pc[depth] && stack->pc[depth] < allocator[i].end)
                return left_library ? INTERRUPTED_ALLOCATOR : IN_ALLOCATOR;
    }
    return NOT_IN_ALLOCATOR;
}

// A driver frame under the program's code means a callback, and one that umguard has not wrapped is a graph's.
static enum place place_of(const struct trace *trace)
{
    if (self.in_driver || self.locks)
        return PLACE_DRIVER;
    bool only_libc = true;
    for (uint32_t i = 0; i < trace->depth; i++) {
        if (code_in_driver(trace->pc[i]))
            return only_libc ? PLACE_DRIVER : self.in_callback ? PLACE_CALLBACK : PLACE_GRAPH_HOST_NODE;
        only_libc &= code_in_libc(trace->pc[i]);
    }
    return self.in_callback ? PLACE_CALLBACK : PLACE_PROGRAM;
}

struct finding_touch touch_describe(const struct touch *touch)
{
    struct trace trace;
    trace_capture(&trace, touch->pc, !touch->call);
    return (struct finding_touch){
        .stack = stack_keep(&trace),
        .call = touch->call,
        .address = touch->address,
        .size = touch->call ? touch->size : 0,
        .access = touch->access,
        .frees = touch->frees,
        .place = place_of(&trace),
        .thread = thread_id(),
    };
}
