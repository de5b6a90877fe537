// Stacks of umguard's own. Unwinding, reading symbols and calling the driver need more stack than a touching thread may
// have left: an alternate signal stack can be 8 KiB. There is no lock, and all of it may run in a signal handler.
#pragma once

// Maps one stack now, in case the process later runs out of mappings.
void own_stack_reserve(void);

// Runs the function on a stack of umguard's, with cancellation off.
void own_stack_run(void (*function)(void *), void *argument);
