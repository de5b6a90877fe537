// Work may use the memory that its pointers lead to. The cases are in programs/pointers.c.
#include "tests/support/trial.h"

#define LAZY_CASE(name) CASE_IN(pointers, name, .env = ARGS("UMGUARD_SIM_SEED=lazy"), .where = ON_SIMULATOR)

static void expect_followed(const struct trial *trial)
{
    expect_harmless(trial, "share");
    EACH_SETUP(setup, trial) {
        expect_cured_on(trial, setup);
        expect_silent(expect_output(trial, setup, "share", run_reference(trial, setup).out));
    }
}

#define FOLLOWED(name)                    \
    Test(pointers, name)                  \
    {                                     \
        expect_followed(LAZY_CASE(name)); \
    }

FOLLOWED(in_a_structure)
FOLLOWED(in_a_chain)
FOLLOWED(in_a_cycle)
FOLLOWED(to_the_middle_of_an_allocation)
FOLLOWED(at_the_end_of_the_window)
FOLLOWED(in_a_long_table)
FOLLOWED(changed_between_launches)
FOLLOWED(set_after_a_graph_is_made)
FOLLOWED(uploaded)
FOLLOWED(uploaded_in_the_stream)
FOLLOWED(uploaded_from_managed_memory)
FOLLOWED(uploaded_in_a_long_table)
FOLLOWED(uploaded_long_ago)
FOLLOWED(uploaded_and_leading_on)

#define NOT_WAITED_FOR(name)                                                     \
    Test(pointers, name)                                                         \
    {                                                                            \
        const struct trial *trial = LAZY_CASE(name);                             \
        EACH_SETUP(setup, trial)                                                 \
            expect_silent(expect_output(trial, setup, "share", "released 1\n")); \
    }

NOT_WAITED_FOR(none_leads_to_it)
NOT_WAITED_FOR(in_memory_that_no_kernel_is_given)
NOT_WAITED_FOR(uploaded_after_the_launch)
