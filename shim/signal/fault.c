#include "shim/signal/fault.h"

#include <errno.h>

#include "shim/base/map.h"
#include "shim/base/own_stack.h"
#include "shim/base/system.h"
#include "shim/signal/actions.h"
#include "shim/signal/key_rights.h"
#include "shim/signal/machine.h"
#include "shim/signal/masks.h"
#include "shim/signal/step.h"

enum { CODE_FOR_KEY = 4 }; // SEGV_PKUERR, which old headers lack

static fault_resolver *_Atomic resolve;
static void (*_Atomic after_step)(void);

#if defined(__x86_64__)

static void read_context(struct fault *fault, const mcontext_t *machine)
{
    enum { ERROR_WRITE = 2 };
    fault->access = machine->gregs[REG_ERR] & ERROR_WRITE ? ACCESS_WRITE : ACCESS_READ;
    for (int i = 0; i <= REG_RIP; i++)
        fault->registers = fault->registers * 31 + (uint64_t)machine->gregs[i];
}

#elif defined(__aarch64__)

// A load has bit 22 set, except that a single-register load which sign-extends to 64 bits has bit 23 instead.
static bool instruction_writes(uint32_t instruction)
{
    bool single_integer = (instruction & 0x3c000000) == 0x38000000;
    return !(instruction >> 22 & (single_integer ? 3 : 1));
}

// The kernel leaves the ESR register, which has a bit for a write, in a record after the others. Emulators may not.
static bool writes(const mcontext_t *machine)
{
    enum { SYNDROME_RECORD = 0x45535201, SYNDROME_WRITE = 1 << 6 };
    struct record {
        uint32_t magic, size;
        uint64_t value;
    };
    for (const unsigned char *next = machine->__reserved;;) {
        const struct record *record = (const void *)next;
        if (record->magic == SYNDROME_RECORD)
            return record->value & SYNDROME_WRITE;
        if (!record->size)
            return instruction_writes(*(const uint32_t *)machine->pc);
        next += record->size;
    }
}

static void read_context(struct fault *fault, const mcontext_t *machine)
{
    fault->access = writes(machine) ? ACCESS_WRITE : ACCESS_READ;
    fault->registers += machine->pc;
    for (size_t i = 0; i < COUNT(machine->regs); i++)
        fault->registers = fault->registers * 31 + machine->regs[i];
}

#endif

EXPORT __attribute__((noinline)) void umguard_on_start(void)
{
    __asm__ volatile("# start");
}

EXPORT __attribute__((noinline)) void umguard_on_crash(void)
{
    __asm__ volatile("# crash");
}

static enum fault_kind kind_of(int signal, int code)
{
    if (signal != SIGSEGV)
        return FAULT_OTHER;
    return code == SEGV_ACCERR    ? FAULT_RIGHTS
           : code == CODE_FOR_KEY ? FAULT_KEY
           : code == SEGV_MAPERR  ? FAULT_UNMAPPED
                                  : FAULT_OTHER;
}

// During faults_try, a fault jumps to `escape`. The fault may be a stack overflow, so the jump is made with the stack
// pointer moved back to `escape_frame`.
static THREAD_LOCAL void **escape;
static THREAD_LOCAL void *escape_frame;

static void give_up(void)
{
    __builtin_longjmp(escape, 1);
}

__attribute__((noinline)) static void run_with_escape(void (*function)(void *), void *argument, void **target)
{
    escape_frame = __builtin_frame_address(0);
    escape = target;
    function(argument);
    escape = NULL;
}

// A fault in system_copy resumes here. That function has no frame, so this one returns to its caller.
static bool copy_failed(void)
{
    return false;
}

static enum outcome handle_fault(int signal, const siginfo_t *info, ucontext_t *context)
{
    struct fault fault = {
        .kind = kind_of(signal, info->si_code),
        .address = (uintptr_t)info->si_addr,
        .pc = PROGRAM_COUNTER(context),
        .registers = hash_word((uintptr_t)info->si_addr),
        .context = context,
    };
    if (escape) {
        PROGRAM_COUNTER(context) = (uintptr_t)give_up;
        STACK_POINTER(context) = (uintptr_t)escape_frame;
        return OUTCOME_RESUME;
    }
    if (fault.pc == fault.address) // a jump into data is no touch
        return OUTCOME_FORWARD;
    read_context(&fault, &context->uc_mcontext);
    fault.may_fail = (uintptr_t)system_copy <= fault.pc && fault.pc < (uintptr_t)system_copy_end;
    fault_resolver *resolver = resolve;
    enum outcome outcome = resolver ? resolver(&fault) : OUTCOME_FORWARD;
    if (outcome != OUTCOME_FORWARD || !fault.may_fail)
        return outcome;
    PROGRAM_COUNTER(context) = (uintptr_t)copy_failed;
    return OUTCOME_RESUME;
}

static void handle(int signal, siginfo_t *info, void *context)
{
    int error = errno;
    bool sent = info->si_code <= 0;
    bool stepped = step_end(context);
    enum outcome outcome = stepped && !sent ? OUTCOME_RESUME : OUTCOME_FORWARD;
    if (signal != SIGTRAP && !sent)
        outcome = handle_fault(signal, info, context);
    // An instruction that touches a second page needs the first to stay open.
    if (outcome == OUTCOME_STEP || (stepped && outcome == OUTCOME_RESUME && signal != SIGTRAP))
        step_begin(context);
    else if (stepped)
        after_step();
    errno = error;
    if (outcome == OUTCOME_FORWARD) {
        umguard_on_crash();
        actions_forward(signal, info, context);
    } else {
        key_rights_apply_to(context); // a wait may have ended the thread's denials
    }
}

static void install(void)
{
    static _Atomic bool installed;
    if (installed)
        return;
    actions_take_over(SIGBUS, handle);
    if (actions_take_over(SIGSEGV, handle)) {
        own_stack_reserve();
        umguard_on_start();
    }
    installed = true;
}

void faults_start(fault_resolver *resolver)
{
    resolve = resolver;
    install();
}

void faults_try(void (*function)(void *), void *argument)
{
    install();
    // Other signals are blocked, or a fault in one of the program's handlers would be blamed on the function.
    sigset_t mask;
    masks_hold_off(&mask);
    void *buffer[5];
    if (__builtin_setjmp(buffer))
        escape = NULL;
    else
        run_with_escape(function, argument, buffer);
    masks_restore(&mask);
}

void faults_allow_steps(void (*after)(void))
{
    after_step = after;
    steps_start(handle);
}
