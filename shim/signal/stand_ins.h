// Stand-ins for functions of the program's that the kernel or libc calls on a thread which umguard must prepare first:
// signal handlers, and the functions of timers. A stand-in is bound to its function for good, so it stays right
// wherever its address is kept. There is no lock, and all of it may run in a signal handler.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Both kinds of function take at most three integers or pointers, all in registers.
typedef void stand_in(uintptr_t first, uintptr_t second, uintptr_t third);

// Prepares the thread, and calls the program's function with the arguments.
typedef void stand_in_runner(uintptr_t first, uintptr_t second, uintptr_t third, stand_in *function);

// Returns the function itself if the stand-ins have run out, or if it is one.
void *stand_in_for(void *function, stand_in_runner *runner);

// Whether the last one is taken.
bool stand_ins_used_up(void);

// The function that a stand-in is for. Any other address is returned as it is.
void *stand_in_original(void *address);
