// The program's signal masks. A fault whose signal is blocked kills with no handler, so SIGSEGV and SIGBUS are not
// really blocked. SIGSTKFLT, which Linux does not use, is blocked in the place of SIGSEGV. As that bit is in the real
// mask, new threads inherit it, and sigreturn and siglongjmp restore it; a thread-local note says which of the three
// signals the program has asked to block. No lock; all of it may run in a signal handler.
#pragma once

#include <signal.h>
#include <stdbool.h>

// libc's own signal for cancelling a thread, which its functions keep out of every set.
enum { SIGNAL_FOR_CANCELLING = 32 };

// A set of the three signals, as bits.
typedef unsigned char hidden_signals;

// pthread_sigmask as the program sees it.
int masks_change(int how, const sigset_t *set, sigset_t *old);

// Turns a mask of the program's into a real one, and back.
hidden_signals masks_hide(sigset_t *set);
void masks_show(sigset_t *set, hidden_signals hidden);

// The same with a note of what masks_hide took out, which a vfork child or a raw system call may have made stale.
void masks_show_noted(sigset_t *real, hidden_signals note);

// For a mask that libc is about to save, or to restore, in a jump buffer: the note goes with it.
void masks_save_note(sigset_t *saved);
void masks_restore_note(const sigset_t *saved);

// At load: the process may have been started with the signals blocked.
void masks_adopt(void);

// Whether, by this real mask, the thread believes the signal blocked.
bool masks_blocked(const sigset_t *real, int signal);

// Every signal but the faults.
void masks_all_but_faults(sigset_t *set);

// Blocks those, until masks_restore is given `old`.
void masks_hold_off(sigset_t *old);
void masks_restore(const sigset_t *real);

// Sets the mask for a handler of the program's: `real` plus `added`, which is the program's view. Returns what
// masks_leave_handler needs; the kernel restores the real mask.
hidden_signals masks_enter_handler(const sigset_t *real, const sigset_t *added);
void masks_leave_handler(hidden_signals before);

// Whether a signal is pending that `real` does not block.
bool masks_signal_waiting(const sigset_t *real);
