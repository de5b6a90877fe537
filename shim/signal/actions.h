// The program's signal actions. Once umguard has taken over SIGSEGV, SIGBUS or SIGTRAP, the kernel has umguard's
// handler, and the program's action is *kept* here and run from here. A spin lock protects the kept actions, and is
// taken with signals blocked. All of it may run in a signal handler.
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

// The structure that the rt_sigaction system call takes.
struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
};

// Installs `handler` for one of the three signals, and keeps the program's action. False if that was done before.
bool actions_take_over(int signal, signal_handler *handler);

// Whether this signal's action is kept here.
bool actions_kept(int signal);

// Whether any kept action has ever been a handler.
bool actions_any_handler(void);

// sigaction as the program sees it. An action that is not kept here goes to `set`, which works like libc's sigaction.
typedef int action_setter(int signal, const struct sigaction *action, struct sigaction *old);
int actions_change(int signal, const struct sigaction *action, struct sigaction *old, action_setter *set);

// For umguard's handler: does what the kernel would have done with the signal under the program's action.
void actions_forward(int signal, siginfo_t *info, ucontext_t *context);

// The kernel starts a handler with no rights to any protection key. This replaces each of the program's handlers, now
// and from now on, with a stand-in that first restores the thread's rights.
void actions_give_keys(void);
bool actions_need_keys(void);

// What to install for a handler of the program's: its stand-in, if handlers need keys.
sighandler_t actions_with_keys(sighandler_t handler);

// Call this after installing a handler, which actions_give_keys on another thread may just have missed.
void actions_give_keys_to(int signal);

// The same for glibc's handler for pthread_cancel, in which the cancelled thread's clean-up handlers run.
void actions_give_keys_to_cancellation(void);
