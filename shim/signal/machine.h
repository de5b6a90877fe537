// The registers in a signal's frame. ARGUMENT gives the first or the second integer argument of a function.
#pragma once

#include <stdint.h>
#include <ucontext.h>

typedef uintptr_t __attribute__((may_alias)) register_word;

#if defined(__x86_64__)
#define PROGRAM_COUNTER(context) (*(register_word *)&(context)->uc_mcontext.gregs[REG_RIP])
#define STACK_POINTER(context) (*(register_word *)&(context)->uc_mcontext.gregs[REG_RSP])
#define STATUS_FLAGS(context) (*(register_word *)&(context)->uc_mcontext.gregs[REG_EFL])
#define ARGUMENT(context, second) ((uintptr_t)(context)->uc_mcontext.gregs[(second) ? REG_RSI : REG_RDI])
#elif defined(__aarch64__)
#define PROGRAM_COUNTER(context) (*(register_word *)&(context)->uc_mcontext.pc)
#define STACK_POINTER(context) (*(register_word *)&(context)->uc_mcontext.sp)
#define STATUS_FLAGS(context) (*(register_word *)&(context)->uc_mcontext.pstate)
#define ARGUMENT(context, second) ((uintptr_t)(context)->uc_mcontext.regs[second])
#endif
