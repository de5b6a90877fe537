// Pointers that are hidden in memory. Work *may use* a buffer that it was given, and any whose address stands in one
// that it may use. A buffer has *escaped* once its address was in an upload: from then on every kernel may use it.
//
// A small allocation or upload is searched whole. Of a larger one only the start is, and the rest for as long as
// pointers keep turning up.
// As in records.h, a function needs the guard's lock unless its name begins with guard_.
#pragma once

#include "shim/guard/buffers.h"
#include "shim/model/needs.h"

// Past this many buffers, work counts as one that may use any.
enum { MOST_REACHED = 64 };

// The buffers that some work may use.
extern struct reach {
    struct buffer_record *buffers[MOST_REACHED];
    size_t count;
    bool unbounded; // there may be others
} reach;

// The host memory is the source of a copy to the device.
void guard_note_upload(uintptr_t start, size_t size);

// For mode=share, before work closes the buffer: reads its pointers while that is possible, and adds it to `reach`.
void reach_add(struct buffer_record *buffer);

// Adds what those buffers point to.
void reach_follow(void);

// For mode=share, before a kernel closes the buffers that have escaped: what they point to escapes too. True if
// some of them will stay open.
bool follow_escaped(const struct stream *stream);

void reach_clear(void);

// Kernels may have read the pointers in this buffer, and no claim says so. It is searched along with the escaped ones.
void pointers_note_given(struct buffer_record *buffer);

// Whether any pinned memory has escaped, so that every kernel may set a flag for the host.
bool pinned_memory_escaped(void);

// These two open the buffers that unfinished work was given for a moment, to read them.

// Whether unfinished work may use the buffer. If it is known which, that is put in `user`.
bool work_may_use(const struct buffer_record *buffer, struct need *user);

// Whether a kernel behind the copy, in its stream, may use pinned memory through a pointer.
bool later_kernel_may_signal(const struct claim *copy);

// For a buffer that is being added or removed.
void pointers_add(struct buffer_record *buffer);
void pointers_remove(struct buffer_record *buffer);
