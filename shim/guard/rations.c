#include "shim/guard/rations.h"

#include "shim/guard/observe.h"

static struct map sites_with_errors; // by the stack of the work

void rations_note_error(const struct claim *claim)
{
    if (claim->work.stack)
        map_put(&sites_with_errors, &guard.pool, (uintptr_t)claim->work.stack, &sites_with_errors);
}

bool rations_always_allow(const struct claim *claim)
{
    return !policy.reports || observing_order() || map_get(&sites_with_errors, (uintptr_t)claim->work.stack);
}

bool rations_allow(const struct claim_record *claim)
{
    return rations_always_allow(&claim->model) ||
           budget_grants(&guard.gate.budget, (uintptr_t)claim->model.work.stack, system_now());
}

// What is checked whatever the budget is not charged, or it would leave no time for any other site.
void rations_charge(const struct claim_record *claim, uint64_t cost)
{
    if (!rations_always_allow(&claim->model))
        budget_charge(&guard.gate.budget, budget_in_force(&guard.gate.budget) ? PINNED_WEIGHT * cost : cost);
}
