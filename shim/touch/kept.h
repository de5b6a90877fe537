// Users of the program's memory that umguard can neither prepare nor make wait: the kernel or another process that
// keeps a pointer, and code that runs without the keys. From then on, no page that holds a free byte is closed to them.
// Called without the guard's lock; may run in a signal handler.
#pragma once

#include "shim/guard/guard.h"

// The kernel, or a thread of libc's, may use any of the program's memory from now on. This may come before CUDA.
void guard_note_async_io(void);

// Some of the program's code may run without the keys, so free memory must carry none from now on.
void guard_note_keyless_code(void);

// After a function of the program's has been given a stand-in. Once the last is taken, the next signal handler would
// run without the keys.
void guard_note_stand_in(void);

// The program will use the memory at this address as a stack. It must stay open while it is free, also to a thread
// with no keys: a signal handler needs its stack before umguard can give it any.
void guard_note_stack(uintptr_t address);

// stdio will hand the buffer at this address, if it is a guarded one, to the kernel.
void guard_note_stdio_buffer(uintptr_t address);

// The program is about to set its own protection on these pages, which closing and opening them would replace.
void guard_note_protection(uintptr_t start, size_t size);

// Another process may use the buffer at this address through the kernel; with 0, any buffer. `collective` is NULL, or
// the call in which it may read any part of it.
void guard_note_message_buffer(uintptr_t address, const struct caller *collective);
