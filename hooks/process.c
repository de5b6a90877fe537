// The start and the end of the process, and the end of a test within it.
#include <stdlib.h>
#include <unistd.h>

#include "hooks/loading.h"
#include "shim/base/symbols.h"
#include "shim/cuda/bursts.h"
#include "shim/guard/records.h"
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

static int finish(int status)
{
    // Launches that are still in a lane have not been counted.
    if (guard_status.has_lanes && guard_can_lock())
        guard_now(0);
    return report_finish(status);
}

// This is the first exit handler to be registered, so it runs last, after static destructors. To change the status it
// calls exit again, which glibc allows: the second call goes on to flush stdio.
static void at_exit(int status, void *unused)
{
    (void)unused;
    int changed = finish(status);
    if (changed != status)
        exit(changed);
}

__attribute__((constructor)) static void at_load(void)
{
    guard_load();
    if (!loading_start())
        return;
    profile_load();
    syncs_load();
    masks_adopt();
    on_exit(at_exit, NULL);
}

// For the pytest plugin. Kernels that are not judged now would be blamed on a later test.
EXPORT const char *umguard_next_report(void);
const char *umguard_next_report(void)
{
    bursts_judge_now();
    return report_next();
}

// A vfork child shares its parent's findings, and must not print their summary.
static int finish_early(int status)
{
    if (!guard_running() || guard_status.process != getpid())
        return status;
    bursts_judge_now();
    return finish(status);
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
