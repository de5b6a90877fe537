// The program's signal actions. Once umguard handles SIGSEGV, SIGBUS or SIGTRAP, the program's own action for it is
// kept here, and run from here. A spin lock protects them, taken with signals blocked; all of it may run in a signal
// handler.
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

// As the rt_sigaction system call has it.
struct kernel_action {
    sighandler_t handler;
    unsigned long flags;
    void (*restorer)(void);
    unsigned long mask;
};

// Puts `handler` in front of the program's action for one of the three. False if that was done before.
bool actions_take_over(int signal, signal_handler *handler);

// Whether this signal's action is kept here.
bool actions_kept(int signal);

// Whether the program has ever had a handler for a signal since its actions_take_over.
bool actions_any_handler(void);

// The kernel starts a handler with no rights to any protection key. From this call on, each handler of the program's is
// installed as a stand-in that first gives it those of its thread.
void actions_give_keys(void);
bool actions_need_keys(void);

// After the program has installed a handler, which actions_give_keys on another thread may just have missed.
void actions_give_keys_to(int signal);

// The same for the handler by which libc cancels a thread, once libc has installed it. The thread's clean-up runs in
// it.
void actions_give_keys_to_cancellation(void);

// Turns a handler of the program's into the one to install, and back.
sighandler_t actions_hide(sighandler_t handler);
sighandler_t actions_show(sighandler_t handler);

// sigaction as the program sees it. An action that is not kept here goes to `set`, which works like libc's sigaction.
typedef int action_setter(int signal, const struct sigaction *action, struct sigaction *old);
int actions_change(int signal, const struct sigaction *action, struct sigaction *old, action_setter *set);

// From `handler`: does what the kernel would have done with the signal.
void actions_forward(int signal, siginfo_t *info, ucontext_t *context);
