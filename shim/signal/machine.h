// The names of the registers in a signal's frame.
#pragma once

#include <stdint.h>
#include <ucontext.h>

typedef uintptr_t __attribute__((may_alias)) register_word;

#if defined(__x86_64__)
#define PROGRAM_COUNTER(context) (*(register_word *)&(context)->uc_mcontext.gregs[REG_RIP])
#define STACK_POINTER(context) (*(register_word *)&(context)->uc_mcontext.gregs[REG_RSP])
#define ARGUMENT(context, second) ((uintptr_t)(context)->uc_mcontext.gregs[(second) ? REG_RSI : REG_RDI])
#elif defined(__aarch64__)
#define PROGRAM_COUNTER(context) (*(register_word *)&(context)->uc_mcontext.pc)
#define STACK_POINTER(context) (*(register_word *)&(context)->uc_mcontext.sp)
#define ARGUMENT(context, second) ((uintptr_t)(context)->uc_mcontext.regs[second])
#endif
