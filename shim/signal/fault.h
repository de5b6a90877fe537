// umguard's handler for SIGSEGV and SIGBUS. It describes a fault, asks the *resolver* whether it is umguard's, and
// forwards it to the program if not. There is no lock. The resolver and `after` run in the signal handler.
#pragma once

#include <signal.h>

#include "shim/base/terms.h"

enum fault_kind {
    FAULT_RIGHTS, // the page's protection forbids the access
    FAULT_KEY,
    FAULT_UNMAPPED,
    FAULT_OTHER,
};

struct fault {
    enum fault_kind kind;
    enum access access;
    uintptr_t address, pc;
    uint64_t registers; // a hash of them and the address; if it repeats, the thread has made no progress
    ucontext_t *context;
    bool may_fail; // it is in system_copy, where OUTCOME_FORWARD fails the copy and sends no signal
};

enum outcome {
    OUTCOME_FORWARD,
    OUTCOME_RESUME,
    OUTCOME_STEP, // resume for this one instruction; see step_possible
};

// Runs with the program's other signals blocked.
typedef enum outcome fault_resolver(const struct fault *fault);

// Installs the handler, if that has not been done.
void faults_start(fault_resolver *resolver);

// Runs a function that may read wild addresses, and abandons it if it faults. It must hold no lock when it does.
void faults_try(void (*function)(void *), void *argument);

// Turns on single steps, if they work here. `after` is called at the end of each.
void faults_allow_steps(void (*after)(void));

// Breakpoints for debuggers. The first is called once the handler is installed, and the second before a signal is
// forwarded to the program or kills it.
void umguard_on_start(void);
void umguard_on_crash(void);
