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
FOLLOWED(at_the_end_of_a_small_allocation)
FOLLOWED(at_the_end_of_the_first_window)
FOLLOWED(at_the_end_of_the_second_window)
FOLLOWED(in_a_long_table)
FOLLOWED(changed_between_launches)
FOLLOWED(set_after_a_graph_is_made)
FOLLOWED(in_the_last_of_many_slots)
FOLLOWED(uploaded)
FOLLOWED(uploaded_in_the_stream)
FOLLOWED(uploaded_from_managed_memory)
FOLLOWED(uploaded_at_the_end_of_a_small_table)
FOLLOWED(uploaded_at_the_end_of_the_first_window)
FOLLOWED(uploaded_at_the_end_of_the_second_window)
FOLLOWED(uploaded_in_a_long_table)
FOLLOWED(uploaded_long_ago)
FOLLOWED(uploaded_and_leading_on)
FOLLOWED(uploaded_while_it_is_closed)
FOLLOWED(stored_in_the_last_of_many_uploaded_structures)
FOLLOWED(uploaded_from_where_write_combined_memory_was)
FOLLOWED(uploaded_and_attached_to_the_kernels_stream)

// A limited device allows these touches, so only share mode waits.
#define STILL_WAITED_FOR(name)                                                 \
    Test(pointers, name)                                                       \
    {                                                                          \
        const struct trial *trial = LAZY_CASE(name);                           \
        EACH_SETUP(setup, trial)                                               \
            expect_silent(expect_output(trial, setup, "share", "result 1\n")); \
    }

STILL_WAITED_FOR(stored_in_an_attached_structure_while_another_stream_works)
STILL_WAITED_FOR(uploaded_and_attached_after_the_launch)
STILL_WAITED_FOR(uploaded_and_moved_to_another_stream_after_the_launch)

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
NOT_WAITED_FOR(uploaded_but_attached_to_the_host)
NOT_WAITED_FOR(uploaded_but_attached_to_another_stream)
NOT_WAITED_FOR(in_a_structure_but_attached_to_another_stream)
NOT_WAITED_FOR(past_the_first_window)
NOT_WAITED_FOR(uploaded_past_the_first_window)
