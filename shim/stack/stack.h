// Captures call stacks, and owns the table that keeps one copy of each until the process ends. The table is lock-free.
// Everything but unwind_load may run in a signal handler, on any thread, with or without the guard's lock: nothing
// here calls malloc, and each wait for another thread has a time limit.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TRACE_DEPTH = 48, TRACE_PYTHON_DEPTH = 256 };

// A stack as it was captured. Under Python, the Python frames replace the native ones from the interpreter outward.
struct trace {
    uint32_t depth, python_depth;
    bool faulted; // pc[0] is the instruction that faulted, not a return address
    // Innermost first: `depth` return addresses, and then `python_depth` pointers to struct frame.
    uintptr_t pc[TRACE_DEPTH + TRACE_PYTHON_DEPTH];
};

// The kept copy of a trace. Only this folder changes it.
struct stack {
    uint32_t depth, python_depth;
    bool faulted;
    const uintptr_t *pc;
    struct stack *older;                 // has the same addresses, but in modules that have since been replaced
    _Atomic uint64_t checked;            // twice loader_loads() at the last check, plus one if it was current then
    const struct frames *_Atomic frames; // NULL until frames_of has read the symbols
    struct module *modules[];            // the module that held each return address, or NULL
};

// Readies the unwinder, and looks for a Python interpreter. Call it outside signal handlers, before the first capture.
void unwind_load(void);

// Captures the calling thread's stack from the frame whose address is `innermost` outward. That is a hook's return
// address, or in the fault handler the instruction that faulted. If unwinding fails, the trace has only that address.
void trace_capture(struct trace *trace, uintptr_t innermost, bool faulted);

// Equal traces give the same pointer. NULL when there is no memory left for it.
const struct stack *stack_keep(const struct trace *trace);

// Whether any stack was kept, which shows that this process has used CUDA.
bool stack_any_kept(void);

// Whether the stack's addresses still lie in the same modules. After dlclose, another library may have them.
bool stack_is_current(const struct stack *stack);

// Whether the stack's frames match any of `globs`, which are separated by '|'. Symbols are slow to read, so do not hold
// the guard's lock.
bool stack_matches(const struct stack *stack, const char *globs);
