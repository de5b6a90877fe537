// What the library tells `umguard profile` and `umguard syncs`: each process fills one file with entries, in the folder
// that the environment names. The format is private to library and command, which come from one build.
#pragma once

#include "shim/base/events.h"
#include "shim/base/system.h"

#define PROFILE_FOLDER_VARIABLE "UMGUARD_PROFILE"
#define SYNCS_FOLDER_VARIABLE "UMGUARD_SYNCS"

// A touch brings a block of this size to the host. Blocks and pages are counted from the allocation's start.
enum { LARGEST_FETCH = 64 << 10 };

enum entry_kind {
    ENTRY_NONE,    // an unused slot
    ENTRY_EVENT,   // the first is EVENT_START, with the pid in `key`
    ENTRY_TEXT,    // `size` bytes fill the slots that follow: the name, or the stack in JSON, whose id is `key`
    ENTRY_DOUBT,   // `key` is an enum doubt
    ENTRY_OPERAND, // the thread's next work is given the buffer. For `syncs`, it surely writes `size` bytes of it. A
                   // profile has only one such entry for a buffer
    ENTRY_UPLOAD,  // the work before it takes the buffer to the device
    ENTRY_CLOSED,  // the GPU has become active
    ENTRY_OPEN,    // the GPU has become idle
    ENTRY_GAP,     // the file could not grow, for the errno in `key`. The reader takes any higher kind for damage
};

// Why no sync of a process can be called removable.
enum doubt { DOUBT_RACE, DOUBT_LOST_COVERAGE, DOUBT_EAGER, DOUBT_ENGINE, DOUBTS };

// Evenly spaced pages that one site has touched, in this order.
struct page_run {
    int64_t first;
    int32_t stride, count;
    uint64_t replaced; // see page_run_bit
};

struct journal_entry {
    uint8_t kind, event; // an enum entry_kind; with ENTRY_EVENT, an enum event_kind

    bool pinned : 1;                  // the buffer is the program's own pinned memory
    bool global : 1;                  // all work locks the buffer
    bool single : 1;                  // the buffer is attached to a stream
    bool unwatched : 1;               // some touches of the buffer, or of memory that the work uses, cannot be seen
    bool kernel : 1;                  // the work is a kernel or a graph
    bool opaque : 1;                  // the work's arguments are not known
    bool waits : 1;                   // the work was complete when its call returned
    bool found_idle : 1;              // the work before this had finished when the call began
    bool writes : 1, in_callback : 1; // of a touch
    bool of_stream : 1, of_event : 1; // a sync that is neither is of a context
    bool blocking : 1, failed : 1, to_host : 1; // as in struct event

    int32_t thread;
    uint64_t time;        // CLOCK_MONOTONIC, in nanoseconds
    uint64_t stack, name; // ids of texts, or 0. A text may come after its first use, or be lost in a crash
    uint64_t buffer;
    union {
        uint64_t address;      // of the buffer. In a profile: of the first touch, or a prefetch's offset
        uint64_t program_time; // for `syncs`, of work's call and of a sync: by a clock that stops while umguard records
    };
    union {
        struct {
            uint64_t size;
            uint64_t stream, key; // as in struct event. In a profile, the key of work is its stream's handle
        };
        struct page_run pages; // of a profile's touch
    };
};

// The bit of `replaced` that says whether a call wrote all of a run's nth page. Late pages share the last bit.
static inline uint64_t page_run_bit(int32_t n)
{
    return UINT64_C(1) << (n < 63 ? n : 63);
}

// How many units it takes to hold `size` bytes.
static inline size_t units_for(size_t size, size_t unit)
{
    return (size + unit - 1) / unit;
}
