// A *buffer* is one allocation that umguard guards. Its *kind* is a row of a small table, which says all that the rest
// of the library needs to know about where it came from.
#pragma once

#include "shim/base/policy.h"
#include "shim/model/judge.h"

struct buffer_kind {
    enum rule rule;                                                    // which work locks it
    enum { CLOSED_AS_MANAGED, CLOSED_AS_PINNED, NEVER_CLOSED } closed; // what its pages really are: see kind_gate

    bool pinned;       // the program asked for pinned memory; otherwise for managed memory
    bool served;       // umguard allocates it, on pages of its own, from a block that it has from the driver
    bool padded;       // the driver knows it by another size than the program does
    bool shares_pages; // other buffers may lie on its first and last page
    bool pooled;       // it is allocated in a stream, and outlives its context
    bool registered;   // it is the program's own memory, and stays mapped when it is no longer guarded
    bool variable;     // a kernel can use it by name
};

extern const struct buffer_kinds {
    // Managed memory that umguard serves: the driver's own under keys, and pinned memory in its place otherwise.
    struct buffer_kind keyed, imitated, shared, unguarded;
    // Managed memory that the driver allocates.
    struct buffer_kind managed, managed_pool, variable;
    struct buffer_kind pinned, pinned_pool, registered;
    // Pinned memory that mode=share knows only because it may hold pointers to managed memory.
    struct buffer_kind unwatched;
} kinds;

// Whether the program takes it for managed memory, although the driver takes it for pinned memory.
static inline bool kind_imitated(const struct buffer_kind *kind)
{
    return kind->served && kind->closed != CLOSED_AS_MANAGED;
}

// What closes such a buffer on this machine. GATE_NONE if nothing can.
enum gate_kind kind_gate(const struct buffer_kind *kind);
