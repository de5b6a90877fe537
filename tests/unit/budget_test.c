// The budget, on a clock of the test's own.
#include <math.h>

#include "shim/base/system.h"
#include "shim/gate/budget.h"
#include "tests/unit/unit.h"

static struct budget budget;
static uint64_t now;

// One round of a loop that takes 20 microseconds unchecked. Returns whether it was checked.
static bool pass(uintptr_t site, uint64_t cost)
{
    bool checked = budget_grants(&budget, site, now);
    if (checked)
        budget_charge(&budget, cost);
    now += 20 * MICROSECOND + (checked ? cost : 0);
    return checked;
}

static void run_until(uint64_t time, uintptr_t site, uint64_t cost)
{
    while (now < time)
        pass(site, cost);
}

UNIT_TEST(budget, checks_everything_for_a_fifth_of_a_second)
{
    budget_start(&budget, 0, now);
    size_t checked = 0;
    for (size_t round = 0; round < 1000; round++)
        checked += pass(1, MILLISECOND) && round == checked;
    cr_expect_eq(checked, 200);
    cr_expect_eq(budget.spent, 200 * MILLISECOND);
}

UNIT_TEST(budget, then_takes_its_share_of_the_run)
{
    for (uint64_t cost = 3 * MICROSECOND; cost < 10 * MILLISECOND; cost *= 7) {
        budget = (struct budget){0};
        budget_start(&budget, 10, now = 0);
        run_until(20 * SECOND, 1, cost);
        double share = (double)(budget.spent - 200 * MILLISECOND) / (double)now;
        cr_expect(share > 0.09 && share <= 0.10, "%g at a cost of %g", share, (double)cost);
    }
}

UNIT_TEST(budget, has_no_limit_when_off)
{
    budget_start(&budget, INFINITY, now);
    for (size_t round = 0; round < 1000; round++)
        cr_assert(pass(1, SECOND));
}

UNIT_TEST(budget, keeps_time_for_a_new_site)
{
    budget_start(&budget, 10, now);
    run_until(5 * SECOND, 1, MILLISECOND);
    cr_expect(pass(2, MILLISECOND) && pass(3, MILLISECOND) && pass(4, MILLISECOND));
}

UNIT_TEST(budget, checks_a_rare_site_every_time)
{
    budget_start(&budget, 10, now);
    run_until(SECOND, 1, 100 * MICROSECOND);
    for (size_t round = 0; round < 100; round++) {
        run_until(now + 50 * MILLISECOND, 1, 100 * MICROSECOND);
        cr_assert(pass(2, 100 * MICROSECOND), "round %zu", round);
    }
}

// On this clock, a budget that checked as soon as it could would come to the same rounds of every eight.
UNIT_TEST(budget, does_not_fall_in_step_with_a_loop)
{
    enum { PERIOD = 8 };
    size_t checks[PERIOD] = {0};
    budget_start(&budget, 10, now);
    run_until(SECOND, 1, 160 * MICROSECOND);
    for (size_t round = 0; round < 200000; round++)
        checks[round % PERIOD] += pass(1, 160 * MICROSECOND);
    for (size_t i = 0; i < PERIOD; i++)
        cr_expect(checks[i] > 200, "round %zu of the period was checked %zu times", i, checks[i]);
}
