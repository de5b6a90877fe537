#include "shim/base/policy.h"

#include "shim/base/system.h"

struct policy policy;

// The modes that report tell the program that its device is limited, so that portable code takes the path that needs
// checking. The others tell the truth, since they must not change a correct program.
static const struct policy modes[] = {
    [MODE_REPORT] = {"report", .reports = true, .present = PRESENT_LIMITED},
    [MODE_ABORT] = {"abort", .reports = true, .aborts = true, .present = PRESENT_LIMITED},
    [MODE_SYNC] = {"sync", .waits_for_good = true, .present = PRESENT_REAL},
    [MODE_SHARE] = {"share", .shares = true, .present = PRESENT_REAL},
};

struct policy policy_of(const struct options *options)
{
    struct policy chosen = modes[options->mode];
    chosen.watches_managed = options->watch != WATCH_PINNED;
    chosen.pinned_in_full = options->watch == WATCH_PINNED || options->watch == WATCH_ALL;
    chosen.watches_pinned = chosen.pinned_in_full || (options->watch == WATCH_AUTO && chosen.reports);
    chosen.waits_for_kernels = !chosen.reports || options->strict;
    chosen.checks_kernels = options->kernels;
    chosen.checks_streams =
        options->kernels || options->watch == WATCH_ALL || (options->watch == WATCH_AUTO && chosen.reports);
    chosen.strict = options->strict;
    chosen.wait_limit = (uint64_t)(options->wait_limit * (double)SECOND);
    if (options->present != PRESENT_AUTO)
        chosen.present = options->present;
    return chosen;
}
