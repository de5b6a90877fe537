#include "shim/signal/masks.h"

#include <pthread.h>
#include <sys/syscall.h>

#include "shim/base/symbols.h"
#include "shim/base/system.h"

enum { STAND_IN = SIGSTKFLT };
enum { HIDDEN_SEGV = 1, HIDDEN_BUS = 2, HIDDEN_STAND_IN = 4, ALL_HIDDEN = 7 };

static const int hideable[] = {SIGSEGV, SIGBUS, STAND_IN};

// Believed only while it agrees with the real mask about SIGSEGV. Where it does not, the mask was inherited or restored
// behind the hooks' back, and is taken to hold all three signals or none.
static THREAD_LOCAL hidden_signals noted;

static int change_real(int how, const sigset_t *set, sigset_t *old)
{
    return NEXT(pthread_sigmask)(how, set, old);
}

hidden_signals masks_hide(sigset_t *set)
{
    hidden_signals hidden = 0;
    for (unsigned i = 0; i < COUNT(hideable); i++) {
        if (sigismember(set, hideable[i]))
            hidden |= (hidden_signals)(1U << i);
        sigdelset(set, hideable[i]);
    }
    if (hidden & HIDDEN_SEGV)
        sigaddset(set, STAND_IN);
    return hidden;
}

void masks_show(sigset_t *set, hidden_signals hidden)
{
    sigdelset(set, STAND_IN);
    for (unsigned i = 0; i < COUNT(hideable); i++)
        if (hidden >> i & 1)
            sigaddset(set, hideable[i]);
}

static hidden_signals hidden_in(const sigset_t *real, hidden_signals note)
{
    if (sigismember(real, STAND_IN))
        return note & HIDDEN_SEGV ? note : ALL_HIDDEN;
    return note & HIDDEN_SEGV ? 0 : note;
}

void masks_show_noted(sigset_t *real, hidden_signals note)
{
    masks_show(real, hidden_in(real, note));
}

int masks_change(int how, const sigset_t *set, sigset_t *old)
{
    sigset_t real;
    sigset_t before;
    hidden_signals named = 0;
    if (set) {
        real = *set;
        named = masks_hide(&real);
        // In case something that bypassed the hooks has blocked them.
        if (how == SIG_UNBLOCK)
            masks_show(&real, (hidden_signals)((named & (HIDDEN_SEGV | HIDDEN_BUS)) |
                                               (named & HIDDEN_SEGV ? HIDDEN_STAND_IN : 0)));
    }
    sigemptyset(&before);
    int error = change_real(how, set ? &real : NULL, &before);
    if (error)
        return error;

    hidden_signals was = hidden_in(&before, noted);
    if (set)
        noted = how == SIG_SETMASK ? named : how == SIG_BLOCK ? was | named : was & (hidden_signals)~named;
    if (old) {
        masks_show(&before, was);
        *old = before;
    }
    return 0;
}

// The kernel and libc use only the first words of a saved mask. umguard keeps its note in the last word, with a
// mark that tells it from whatever lay there before.
enum { LAST_WORD = COUNT((sigset_t){0}.__val) - 1 };
#define NOTE_MARK 0x756d677561726400UL

void masks_save_note(sigset_t *saved)
{
    saved->__val[LAST_WORD] = NOTE_MARK | noted;
}

void masks_restore_note(const sigset_t *saved)
{
    unsigned long word = saved->__val[LAST_WORD];
    if ((word & ~(unsigned long)ALL_HIDDEN) == NOTE_MARK)
        noted = word & ALL_HIDDEN;
}

void masks_adopt(void)
{
    sigset_t mask;
    sigemptyset(&mask);
    change_real(SIG_BLOCK, NULL, &mask);
    if (sigismember(&mask, SIGSEGV) || sigismember(&mask, SIGBUS))
        masks_change(SIG_SETMASK, &mask, NULL);
}

bool masks_blocked(const sigset_t *real, int signal)
{
    sigset_t view;
    sigemptyset(&view);
    masks_show(&view, hidden_in(real, noted));
    return sigismember(&view, signal);
}

void masks_all_but_faults(sigset_t *set)
{
    sigfillset(set);
    sigdelset(set, SIGSEGV);
    sigdelset(set, SIGBUS);
    set->__val[0] |= 1UL << (SIGNAL_FOR_CANCELLING - 1);
}

void masks_hold_off(sigset_t *old)
{
    sigset_t set;
    masks_all_but_faults(&set);
    system_call(SYS_rt_sigprocmask, (long)SIG_BLOCK, &set, old, sizeof set.__val[0]);
}

void masks_restore(const sigset_t *real)
{
    change_real(SIG_SETMASK, real, NULL);
}

hidden_signals masks_enter_handler(const sigset_t *real, const sigset_t *added)
{
    hidden_signals before = noted;
    sigset_t mask = *added;
    hidden_signals hidden = hidden_in(real, noted) | masks_hide(&mask);
    // The kernel's mask is shorter than a sigset_t: what follows it in a signal frame is not to be read.
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(real, signal) == 1)
            sigaddset(&mask, signal);
    // SIGBUS alone is really blocked, which harms no legal touch. A note about it would go stale if the program left
    // the handler by setcontext.
    if (!(hidden & HIDDEN_SEGV) && sigismember(added, SIGBUS))
        sigaddset(&mask, SIGBUS);
    noted = hidden & HIDDEN_SEGV ? hidden : hidden_in(real, noted);
    change_real(SIG_SETMASK, &mask, NULL);
    return before;
}

void masks_leave_handler(hidden_signals before)
{
    noted = before;
}

bool masks_signal_waiting(const sigset_t *real)
{
    sigset_t pending;
    sigpending(&pending);
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&pending, signal) == 1 && sigismember(real, signal) == 0)
            return true;
    return false;
}
