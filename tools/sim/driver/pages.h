// The memory behind every allocation. It is one memfd, mapped twice: the program's view, which can be closed, and the
// device's, which is always open. Small blocks are slots of a larger chunk, so that they cost no mapping of their own.
// Managed memory from nvidia-uvm (uvm.h) has only the program's view.
#pragma once

#include "tools/sim/driver/base.h"

enum pages_kind {
    PAGES_DEVICE, // never open to the host
    PAGES_PINNED,
    PAGES_MANAGED,
    PAGES_VARIABLE,
    PAGES_POOLED, // what a managed pool takes from nvidia-uvm. It stays mapped, and as it is, when it is given back
    PAGES_REGISTERED,
};

enum pages_state {
    PAGES_OPEN,
    PAGES_CLOSED,
    PAGES_GLOBAL, // as pages_close_global last said
    PAGES_FREED,
};

struct allocation;

// NULL if the address space is used up. A `reusable` block of any size is a slot, which stays mapped when it is given
// back, and is then the next to be taken.
char *pages_take(enum pages_kind kind, size_t size, bool reusable, struct allocation *owner);

// Takes over a range of the program's own, with its contents, until it is given back.
CUresult pages_register(char *start, size_t size, struct allocation *owner);

void pages_give_back(const char *start);

// The allocation whose slot holds the address, which may lie past that allocation's end.
struct allocation *pages_owner(const void *address);

// The same byte in the device's view. Any other address comes back unchanged.
void *pages_reach(const void *address);

// The reverse of pages_reach. It looks at every chunk.
const void *pages_program_address(const void *reached);

// A further view of one chunk. It is the same memory as the device's, but for the blocks that have been hidden in it.
struct pages_view {
    const char *host;
    char *own;
    size_t size;
};

// For a managed block, on a machine with a limited device. In the view, a hidden block is zeros that nobody else sees.
struct pages_view pages_open_view(const char *start);
void pages_hide(const struct pages_view *view, const char *start, size_t size);
void pages_close_view(const struct pages_view *view);

// For managed blocks, on a machine with a limited device.
void pages_set(const char *start, enum pages_state state);
void pages_close_global(bool closed);
