// The rights of guarded pages. A page is closed while its group is locked, or while a denial lies on it, unless an
// exception does too. Every change takes effect at once, with no more system calls than it needs.
//
// Pages close in one of two ways: by a protection key, for the driver's managed memory, and by mprotect, for pinned
// memory. Ranges are whole pages. The caller provides the locking; all of it may run in a signal handler.
#pragma once

#include "shim/base/list.h"
#include "shim/base/system.h"
#include "shim/base/terms.h"
#include "shim/gate/cuts.h"
#include "shim/gate/retags.h"

enum rights { RIGHTS_ALL, RIGHTS_READ, RIGHTS_NONE };

// What an exception allows.
enum opening {
    OPEN_TO_ALL,
    OPEN_TO_READ,
    OPEN_TO_KEY_HOLDERS, // keyed pages are not retagged, but keep out a thread that has denied itself their key
    OPENINGS,
};

static inline enum opening opening_for(enum access access)
{
    return access == ACCESS_READ ? OPEN_TO_READ : OPEN_TO_ALL;
}

// A moment at which exceptions end. A zeroed one has none.
struct moment {
    unsigned exceptions;
};

// Pages that lock together.
struct group {
    struct tenant tenant;
    struct list spans;
    struct moment next_lock;
    bool observable; // it stays closed while free, if the gate is `lazy`
    bool flips;      // it has pages that close by mprotect
};

// A run of pages that are all treated alike.
struct span {
    struct range range;
    struct group *group;
    struct list link;
    uint32_t denials[2];           // how many lie on it: of writing alone, and of reading too
    uint32_t exceptions[OPENINGS]; // likewise
    bool keyed;
    uint8_t state; // as the kernel has it: a key, or an enum rights. 0 is open
};

// The caller keeps this for as long as the pages are denied. A zeroed one is not in force.
struct denial {
    uintptr_t start, end;
    enum rights left;
};

struct exception {
    struct list link;
    uintptr_t start, end;
    enum opening opening;
    struct moment *until;
    bool for_free_pages; // it opens what is free anyway, and so ends as soon as that may have changed
};

struct gate {
    struct pool *pool;
    struct keys keys;
    struct retags retags;
    struct ranges spans;
    struct cuts cuts;
    size_t most;            // cuts: half of the mappings that a process may have by default, or of fewer
    struct list exceptions; // oldest first
    size_t free_openings;   // how many of them are for free pages
    bool eager;             // no thread denies itself a key: free pages carry none, and locked ones are retagged
    bool lazy;              // free pages stay closed, so that their touches are seen
    uint64_t closings;      // changes whenever a page may have closed
    bool behind;            // the kernel has refused to close some span, which is tried again when a group locks
    struct allowance retries;
    bool lost_coverage; // set when pages stay open for want of mappings; whoever tells the user clears it
};

void gate_init(struct gate *gate, struct pool *pool);

// Lowers `most` to suit vm.max_map_count.
void gate_read_limit(struct gate *gate);

static inline bool gate_uses_shared_keys(const struct gate *gate)
{
    return gate->keys.shut && !gate->eager && !gate->lazy;
}

// Sets both fields, and brings every page in line.
void gate_set_manner(struct gate *gate, bool eager, bool lazy);

void group_init(struct group *group, bool observable);
void group_end(struct gate *gate, struct group *group);
void group_change(struct gate *gate, struct group *group, bool locked);

// The calling thread is about to launch work that locks the group.
void group_note_launch(struct gate *gate, struct group *group, uintptr_t site);

// The program has a new thread, which what is locked now should keep out too.
void gate_note_thread(struct gate *gate);

static inline void group_set_locked(struct gate *gate, struct group *group, bool locked)
{
    if (group->tenant.locked != locked)
        group_change(gate, group, locked);
}

// Moves the pages into a group, or with NULL into none.
void pages_assign(struct gate *gate, uintptr_t start, uintptr_t end, bool keyed, struct group *group);

// Fills in `denial`. For want of memory it may stay out of force.
void pages_deny(struct gate *gate, struct denial *denial, uintptr_t start, uintptr_t end, bool keyed, enum rights left);
void pages_undeny(struct gate *gate, struct denial *denial);

// Opens the pages until a moment: a group's `next_lock`, with `for_free_pages`, or one of the caller's. False if they
// cannot be opened.
bool pages_except(struct gate *gate, struct exception exception);
void pages_end_exceptions(struct gate *gate, struct moment *moment);

// Ends the exceptions for free pages that overlap the range.
void pages_close_free(struct gate *gate, uintptr_t start, uintptr_t end);

// Tells the kernel the pages' rights again, after pages_force_open.
void pages_restore(struct gate *gate, uintptr_t start, uintptr_t end);

// Whether a lock keeps such an access out of any of the pages, for some thread.
bool pages_closed_for(const struct gate *gate, struct extent pages, enum access access);

// Needs no lock, and records nothing.
bool pages_force_open(uintptr_t start, uintptr_t end, bool keyed);

static inline struct span *span_first(const struct gate *gate, uintptr_t start, uintptr_t end)
{
    return (struct span *)ranges_first(&gate->spans, start, end);
}

// The body must not add or remove spans.
#define SPANS_EACH(each, gate, start, end) RANGES_EACH(struct span, each, &(gate)->spans, start, end)

// Whether its group or a denial closes it, as opposed to the gate's being lazy.
static inline bool span_locked(const struct span *span)
{
    return span->denials[false] || span->denials[true] || (span->group && span->group->tenant.locked);
}
