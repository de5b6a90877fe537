#include "shim/gate/retags.h"

#include <sys/resource.h>
#include <sys/syscall.h>

#include "shim/base/thread.h"

// On the driver's own pages a retag also write-protects those that are clean, and the next write to each takes two
// faults. Their number can be read from the kernel; their cost is an estimate.
enum { FAULTS_PER_PAGE = 2 };
#define FAULT_COST (2 * MICROSECOND)

_Atomic unsigned other_threads;

bool retags_wanted(struct retags *retags, struct keys *keys, const struct tenant *tenant)
{
    if (tenant->key && tenant->launcher == &self && !other_threads)
        return false;
    // A thread that launches and syncs is checked every time, also when no key is left for it to deny itself.
    if (retags->unrationed || (!tenant->key && !tenant->keyless_until))
        return true;
    // Work behind a callback locks its pages on the driver's thread, where the launching thread cannot deny itself.
    if (tenant->launcher != &self && !(tenant->key && tenant->key->deniers) && keys_allow_handover(keys))
        return true;
    bool granted = budget_grants(retags->budget, tenant->site, system_now());
    retags->passed_over |= !granted;
    return granted;
}

static uint64_t faults_so_far(void)
{
    struct rusage usage = {0};
    system_call(SYS_getrusage, (long)RUSAGE_SELF, &usage);
    return (uint64_t)usage.ru_minflt;
}

void retags_charge(struct retags *retags, uint64_t start, uint64_t pages)
{
    if (!retags->pages)
        retags->faults_before = faults_so_far();
    retags->pages = larger(retags->pages, pages);
    // A retag also interrupts the other threads, and empties the processors' caches of page addresses. Against a bare
    // run, that was measured at about half as much again.
    budget_charge(retags->budget, (system_now() - start) * 3 / 2 + MICROSECOND);
}

void retags_charge_faults(struct retags *retags)
{
    if (!retags->pages)
        return;
    uint64_t start = system_now();
    uint64_t faults = smaller(faults_so_far() - retags->faults_before, FAULTS_PER_PAGE * retags->pages);
    retags->pages = 0;
    budget_charge(retags->budget, faults * FAULT_COST + system_now() - start);
}
