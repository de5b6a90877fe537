// What the options mean for umguard's behaviour. The rest of the library asks these questions, and never which mode or
// `watch` was chosen. So a new mode is a row in policy.c.
//
// The policy is set once, at load. Any thread or signal handler may read it.
#pragma once

#include <stdint.h>

#include "shim/base/options.h"

struct policy {
    const char *mode_name;
    bool reports;        // findings are printed and fail the run; otherwise they are cured in silence
    bool aborts;         // at the first error
    bool shares;         // managed memory is served from pinned memory, and locked only by work that may use it
    bool waits_for_good; // a touch never goes ahead of work that may use its memory

    bool watches_managed, watches_pinned;
    // The user has asked for pinned memory, and so accepts the checks that can disturb a correct program: every edge
    // closes, a kernel locks what it is given, and a free is a touch.
    bool pinned_in_full;
    bool waits_for_kernels; // that were given pinned memory; otherwise a touch only warns of them
    bool checks_streams;    // for races between their copies, fills and frees
    bool checks_kernels;    // and between what their kernels read and write
    bool strict;
    enum present present; // never PRESENT_AUTO
    uint64_t wait_limit;  // in nanoseconds
};

extern struct policy policy;

struct policy policy_of(const struct options *options);
