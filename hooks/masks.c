// BSD's calls that set a signal mask. glibc makes the system call itself in each.
#include <signal.h>

#include "shim/base/system.h"
#include "shim/signal/masks.h"

// BSD's mask is the first 32 bits of a set.
static sigset_t set_of(int bits)
{
    return (sigset_t){{(unsigned)bits}};
}

static int change_bits(int how, int bits)
{
    sigset_t set = set_of(bits);
    sigset_t old;
    return masks_change(how, &set, &old) == 0 ? (int)old.__val[0] : -1;
}

EXPORT int sigblock(int bits)
{
    return change_bits(SIG_BLOCK, bits);
}

EXPORT int sigsetmask(int bits)
{
    return change_bits(SIG_SETMASK, bits);
}

EXPORT int siggetmask(void)
{
    return change_bits(SIG_BLOCK, 0);
}

// signal.h gives this name to X/Open's function, which only unblocks.
EXPORT int bsd_sigpause(int bits) __asm__("sigpause");
int bsd_sigpause(int bits)
{
    sigset_t set = set_of(bits);
    return sigsuspend(&set);
}
