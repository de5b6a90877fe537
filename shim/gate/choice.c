#include "shim/gate/choice.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "shim/base/system.h"

#ifdef __x86_64__
enum { KEY_DENIES_ACCESS = 1 };

// A filter cannot be read, so a child tries the calls. It sends no SIGCHLD, runs no handler and leaves no core.
static bool filter_allows_keys(void)
{
    if (system_call(SYS_prctl, (long)PR_GET_SECCOMP, 0L, 0L, 0L, 0L) <= 0)
        return true;
    uint64_t all = UINT64_MAX;
    uint64_t mask;
    system_call(SYS_rt_sigprocmask, (long)SIG_SETMASK, &all, &mask, sizeof mask);
    long child = system_call(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    if (child == 0) {
        system_call(SYS_prctl, (long)PR_SET_DUMPABLE, 0L, 0L, 0L, 0L);
        long key = system_call(CALL_PKEY_ALLOC, 0L, (long)KEY_DENIES_ACCESS);
        bool failed = key < 0 || system_call(CALL_PKEY_MPROTECT, 0L, 0L, (long)PROT_NONE, key) ||
                      system_call(CALL_PKEY_FREE, key);
        system_call(SYS_exit_group, (long)failed);
    }
    int status = 1;
    while (child > 0 && system_call(SYS_wait4, child, &status, (long)__WALL, NULL) == -EINTR) {
    }
    system_call(SYS_rt_sigprocmask, (long)SIG_SETMASK, &mask, NULL, sizeof mask);
    return status == 0;
}

int gate_allocate_key(void)
{
    static bool allowed;
    allowed = allowed || filter_allows_keys();
    return allowed ? (int)system_call(CALL_PKEY_ALLOC, 0L, (long)KEY_DENIES_ACCESS) : -1;
}
#else
// Other processors keep a thread's rights in other ways.
int gate_allocate_key(void)
{
    return -1;
}
#endif

enum gate_kind gate_choose(enum gate_kind wanted, bool limited, bool keys)
{
    if (wanted == GATE_NATIVE || wanted == GATE_PINNED)
        return wanted;
    // A limited device's driver closes its pages by itself, so a key could not open them.
    if (limited)
        return GATE_NATIVE;
    return keys ? GATE_KEYS : GATE_PINNED;
}

const char *gate_name(enum gate_kind kind)
{
    static const char *const names[] = {[GATE_AUTO] = "auto",
                                        [GATE_NATIVE] = "native",
                                        [GATE_KEYS] = "keys",
                                        [GATE_PINNED] = "pinned",
                                        [GATE_NONE] = "none"};
    return names[kind];
}
