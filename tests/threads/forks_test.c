// Forks while another thread is inside a hook. The cases are in programs/forks.c.
#include "tests/support/trial.h"

TEST_CORRECT(forks, fork_handler_waits_for_launcher, .where = ON_SIMULATOR)
TEST_CORRECT(forks, fork_during_sigaction)
TEST_CORRECT(forks, fork_during_async_io)
TEST_CORRECT(forks, grandchild_keeps_its_parents_rights, .where = ON_FULL_DEVICES)

Test(forks, child_announces_itself)
{
    expect_correct(&(struct trial){.argv = PROGRAM("forks", "child_announces_itself", "umguard_describe")});
}
