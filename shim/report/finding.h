// What the guard found, as plain values. The guard fills one in under its lock, and reports it after the unlock.
// Strings and stacks live until the process ends. Any stack may be NULL.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "shim/base/terms.h"
#include "shim/stack/stack.h"

enum finding_kind {
    FINDING_TOUCH,            // of memory that the GPU has locked
    FINDING_FREED_TOUCH,      // of managed memory that is gone; there is no work
    FINDING_REFUSED_CALL,     // that a limited device answers with an error; there is no work, and maybe no allocation
    FINDING_WRONG_ATTACHMENT, // a kernel is given memory that its stream cannot see; the touch is the launch
    FINDING_RACE,             // between two operations on the GPU; the work is the earlier, and the touch the later
    FINDING_DEAD_FRAME,       // a graph's copy uses a returned function's variable; the touch is the graph's launch
    FINDING_CHANGED_SOURCE,   // of a batch copy from pageable memory, which is the touch; of the work, only the stream
};

// Where the two operations of a race are.
enum race_kind { RACE_STREAMS, RACE_BATCH, RACE_GRAPH };

// Where the touching code runs. The guard can wait for the GPU only in PLACE_PROGRAM.
enum place { PLACE_PROGRAM, PLACE_CALLBACK, PLACE_GRAPH_HOST_NODE, PLACE_DRIVER };

// Whether the work's arguments or operands point into the touched allocation.
enum given { GIVEN_UNKNOWN, GIVEN_NO, GIVEN_YES };

struct finding_touch {
    const struct stack *stack;
    const char *call; // "memcpy", "read", "cuMemPrefetchAsync"...; NULL for a plain load or store
    uintptr_t address;
    size_t size; // 0 for a plain load or store
    enum access access;
    bool frees; // the call frees memory, or unregisters it
    enum place place;
    pid_t thread;
};

struct finding_allocation {
    const struct stack *stack;
    const char *variable; // the mangled name of a __managed__ variable, else NULL
    uintptr_t base;       // 0 when there is no allocation
    size_t size;
    bool pinned, device; // not managed, and so attached to nothing
    enum attachment attachment;
    struct stream_name stream; // with ATTACH_SINGLE
    const struct stack *freed; // with FINDING_FREED_TOUCH: the free, or the reset of its context
};

struct finding_work {
    const struct stack *stack;
    const char *name; // a kernel's mangled name, else the driver call; may be NULL
    enum work_kind kind;
    struct stream_name stream;
    pid_t thread;
    uint64_t time; // its place among all work; 0 if it has none yet
    enum given given;
    bool stuck;          // a wait for it did not end, so it may be waiting for the host
    bool or_later;       // a long wait may be for work that was queued after it instead
    struct extent bytes; // for pinned memory, and in a race: from the first byte that the work uses to the last
    enum access access;  // and whether it reads or writes them
    bool by_kernel;      // or whether a kernel was only given them
};

// The touching thread's latest sync, if it came after the work and did not cover it.
struct finding_sync {
    enum sync_kind kind;
    const struct stack *stack;
    struct stream_name stream; // with SYNC_CONTEXT, only the device is set
};

struct finding {
    enum finding_kind kind;
    enum reason reason;   // with FINDING_TOUCH; there is no work with REASON_DRIVER_FAULT
    enum refusal refusal; // with FINDING_REFUSED_CALL
    enum race_kind race;  // with FINDING_RACE
    bool trapped;         // a limited device's own driver closed the page: an error whatever the reason
    struct finding_touch touch;
    struct finding_allocation allocation;
    struct finding_work work;
    struct finding_work later; // with FINDING_RACE
    uint32_t parts[2];         // with RACE_BATCH: the indices of the two copies
    struct finding_sync missed_sync;
    const struct fix *fix; // may be NULL; lives as long as the finding
};
