// Which gate guards a process's managed memory. The library and `umguard info` both ask here.
#pragma once

#include <stdbool.h>

#include "shim/base/options.h"

// x86-64's numbers: glibc wraps these only from 2.27 on, and old kernel headers lack them.
enum { CALL_PKEY_MPROTECT = 329, CALL_PKEY_ALLOC = 330, CALL_PKEY_FREE = 331 };

// Allocates a protection key that the calling thread does not hold. Negative where there is none to give, or where a
// seccomp filter would end the process for asking.
int gate_allocate_key(void);

// `wanted`, or what `auto` picks where it is GATE_AUTO or cannot work. `limited`: some device is limited.
enum gate_kind gate_choose(enum gate_kind wanted, bool limited, bool keys);

const char *gate_name(enum gate_kind kind);
