// umguard's handler for SIGSEGV and SIGBUS: describes a fault, asks one function whether it is umguard's, and forwards
// it to the program if not.
#pragma once

#include <signal.h>

#include "shim/base/terms.h"

enum fault_kind {
    FAULT_RIGHTS, // as mprotect makes
    FAULT_KEY,
    FAULT_UNMAPPED,
    FAULT_OTHER,
};

struct fault {
    enum fault_kind kind;
    enum access access;
    uintptr_t address, pc;
    uint64_t registers; // a hash, with the address: the same again means that the thread got nowhere
    ucontext_t *context;
};

enum outcome {
    OUTCOME_FORWARD,
    OUTCOME_RESUME,
    OUTCOME_STEP, // resume for this one instruction; see step_possible
};

// Runs with the program's other signals held off.
typedef enum outcome fault_resolver(const struct fault *fault);

// Installs the handler, if that has not been done.
void faults_start(fault_resolver *resolver);

// Runs a function that may read wild addresses, and abandons it if it faults. It must hold no lock when it does.
void faults_try(void (*function)(void *), void *argument);

// Makes steps possible where they can be. `after` runs, as the resolver does, when one has ended.
void faults_allow_steps(void (*after)(void));

// For debuggers to break on: the handler is now in place; and a signal is about to go to the program, or to kill it.
void umguard_on_start(void);
void umguard_on_crash(void);
