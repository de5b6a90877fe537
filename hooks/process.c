// The start and the end of the process.
#include <stdlib.h>
#include <unistd.h>

#include "hooks/plugins.h"
#include "shim/base/symbols.h"
#include "shim/guard/guard.h"
#include "shim/observers/profile.h"
#include "shim/observers/syncs.h"
#include "shim/report/report.h"
#include "shim/signal/masks.h"

// AddressSanitizer refuses to start behind another preloaded library unless it is told this.
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

// Registered before any other, so it runs last, after static destructors. glibc lets it call exit again, which
// carries on with the flushing.
static void at_exit(int status, void *unused)
{
    (void)unused;
    int changed = report_finish(status);
    if (changed != status)
        exit(changed);
}

__attribute__((constructor)) static void at_load(void)
{
    guard_load();
    if (!plugins_start())
        return;
    profile_load();
    syncs_load();
    masks_adopt();
    on_exit(at_exit, NULL);
}

// A vfork child shares its parent's findings, and must not sum them up.
static int finish_early(int status)
{
    return guard_running() && guard_status.process == getpid() ? report_finish(status) : status;
}

EXPORT void _exit(int status)
{
    NEXT(_exit)(finish_early(status));
    __builtin_unreachable();
}

EXPORT void quick_exit(int status)
{
    NEXT(quick_exit)(finish_early(status));
    __builtin_unreachable();
}

EXPORT void _Exit(int status)
{
    _exit(status);
}
