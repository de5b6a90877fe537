// Single steps: lets an instruction that faulted run, and takes control again right after it. This needs x86-64's trap
// flag. The state is thread-local, so there is no lock. All but steps_start may run in a signal handler.
#pragma once

#include <stdbool.h>

#include "shim/signal/actions.h"

// Installs `handler` for SIGTRAP, and tests whether a step works. The handler must call step_end.
void steps_start(signal_handler *handler);

// False on other processors, under emulators that ignore the flag, under a debugger, which would stop at the trap, and
// while a SIGTRAP of the program's is blocked and pending.
bool step_possible(const ucontext_t *context);

// Makes the signal's frame resume for one instruction. The program's signals are blocked until the step ends.
void step_begin(ucontext_t *context);

// Undoes step_begin, at the trap or at another fault of the same instruction. False if no step was under way.
bool step_end(ucontext_t *context);
