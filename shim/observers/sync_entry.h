// The entries of a journal for `umguard syncs`. Each holds some of the flags below in `size`.
#pragma once

#include "shim/base/events.h"
#include "shim/base/system.h"
#include "shim/observers/entry.h"

#define SYNCS_FOLDER_VARIABLE "UMGUARD_SYNCS"

enum sync_entry_kind {
    // `subject` is a buffer.
    NOTE_BUFFER = 64, // is new. `address`: its first page
    NOTE_BUFFER_SPAN, // comes next. `address`: its last page
    NOTE_BUFFER_END,
    NOTE_TOUCH,
    NOTE_OPERAND, // of the work that comes next

    NOTE_WORK,  // `subject`: its stream
    NOTE_DOUBT, // `subject`: an enum doubt

    NOTE_ACT, // plus an enum event_kind. `subject`: its stream; `address`: its key
};

enum sync_entry_flag {
    FLAG_PINNED = 1 << 0,    // the program's own pinned memory
    FLAG_GLOBAL = 1 << 1,    // all work locks it
    FLAG_UNWATCHED = 1 << 2, // a buffer whose touches cannot all be seen, or work that uses such memory
    FLAG_KERNEL = 1 << 3,    // or graph: it runs the program's code
    FLAG_OPAQUE = 1 << 4,    // what it was given is not known
    FLAG_WAITS = 1 << 5,     // the call has returned with the work complete
    FLAG_BLOCKING = 1 << 6,
    FLAG_FAILED = 1 << 7,
    FLAG_OF_STREAM = 1 << 8, // a sync that is neither of these is of a context
    FLAG_OF_EVENT = 1 << 9,
    FLAG_SINGLE = 1 << 10,
    FLAG_IN_CALLBACK = 1 << 11,
};

// Why nothing in a process's journal can be relied on.
enum doubt { DOUBT_RACE, DOUBT_LOST_COVERAGE, DOUBT_EAGER, DOUBT_ENGINE, DOUBTS };
