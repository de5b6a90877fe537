#include "shim/gate/budget.h"

#include <math.h>

#include "shim/base/map.h"
#include "shim/base/system.h"

// Until this much is spent, every check is made. So a short test is checked in full.
#define FREE_TIME (200 * MILLISECOND)

// The most checked site leaves about this much time unspent, for the other sites.
#define LEAST_RESERVE (5 * MILLISECOND)
enum { CHECKS_IN_RESERVE = 8 };

void budget_start(struct budget *budget, double percent, uint64_t now)
{
    budget->share = percent / 100;
    budget->start = budget->random = now;
}

// The more a site has been checked, the more time must have been saved before it is checked again. That amount is drawn
// at random, so that the checks cannot fall in step with a loop of the program's.
static bool has_time_for(struct budget *budget, uint32_t checks, uint64_t now)
{
    double saved = budget->share * (double)(now - budget->start) - (double)(budget->spent - FREE_TIME);
    double reserve = (double)larger(LEAST_RESERVE, CHECKS_IN_RESERVE * budget->typical_cost);
    double chance = (double)hash_word(++budget->random) / (double)UINT64_MAX;
    return saved > reserve * (0.5 + chance) * checks / (budget->most_checks + 1.0);
}

bool budget_in_force(const struct budget *budget)
{
    return !isinf(budget->share) && budget->spent >= FREE_TIME;
}

bool budget_grants(struct budget *budget, uintptr_t site, uint64_t now)
{
    uint32_t *checks = &budget->checks[hash_word(site) % BUDGET_SITES];
    if (budget_in_force(budget) && !has_time_for(budget, *checks, now))
        return false;
    *checks += *checks < UINT32_MAX;
    budget->most_checks = (uint32_t)larger(budget->most_checks, *checks);
    return true;
}

void budget_charge(struct budget *budget, uint64_t cost)
{
    budget->spent += cost;
    budget->typical_cost += cost / 8 - budget->typical_cost / 8;
}
