// The keys gate on nvidia-uvm's own pages. The cases are in programs/real_pages.c.
#include "tests/support/trial.h"

#define TRIAL(name) (&(struct trial){.argv = PROGRAM("real_pages", name)})

TestSuite(real_pages, .init = need_uvm);

static const char *const modes[] = {"report", "sync", NULL};

Test(real_pages, a_prefetch_to_the_host_spares_the_faults)
{
    // The count includes those on umguard's own code and data. The buffer has 4,096 pages.
    enum { OWN_FAULTS = 32 };
    const struct trial *trial = TRIAL("write_after_prefetch");
    double bare = number_after(run_reference(trial, test_setups()).out, "faults:");
    for (const char *const *mode = modes; *mode; mode++) {
        struct run run = run_correct(trial, test_setups(), *mode);
        EXPECT(run, run.status == 0 && number_after(run.out, "faults:") <= bare + OWN_FAULTS);
    }
}

// umguard may say that it has run out of cuts.
Test(real_pages, freed_pool_blocks_leave_the_program_its_mappings)
{
    const struct trial *trial = TRIAL("short_lived_pool_blocks");
    struct run reference = run_reference(trial, test_setups());
    EXPECT(reference, contains(reference.out, "\n10000 mappings"));
    expect_like(run_correct(trial, test_setups(), "report"), reference, false);
}
