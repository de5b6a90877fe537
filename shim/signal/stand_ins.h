// A *stand-in* is a function of umguard's that is installed in the place of a signal handler or a timer's function. It
// prepares the thread, and then calls the program's function. The kernel and libc pass no argument that could say which
// function that is, so there are 64 stand-ins, each bound to one function for good.
//
// There is no lock, and all of it may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Both kinds of function take at most three integers or pointers, all in registers.
typedef void stand_in(uintptr_t first, uintptr_t second, uintptr_t third);

// Prepares the thread, and calls the program's function with the arguments.
typedef void stand_in_runner(uintptr_t first, uintptr_t second, uintptr_t third, stand_in *function);

// Returns `function` itself if the stand-ins have run out, or if it is a stand-in already.
void *stand_in_for(void *function, stand_in_runner *runner);

// Whether the last one is taken.
bool stand_ins_used_up(void);

// The function that a stand-in is for. Any other address is returned as it is.
void *stand_in_original(void *address);
