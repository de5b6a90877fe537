// What the hook on syscall() needs of the hooks on signal actions. May run in a signal handler.
#pragma once

#include <stddef.h>

#include "shim/signal/actions.h"

// syscall(SYS_rt_sigaction), made to see and set the same actions as the hook on sigaction.
long signals_rt_sigaction(int number, const struct kernel_action *wanted, struct kernel_action *old, size_t mask_size);
