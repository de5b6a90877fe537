// I/O on managed buffers: a legal call sees no EFAULT and no short count, and an illegal one is reported and cured.
#include "programs/io_forms.h"
#include "tests/support/trial.h"

#define NAME(name, ...) #name,

static void expect_each_form_reported(const char *name, const char *const *forms, size_t count, const char *summary)
{
    struct trial trial = {.argv = PROGRAM("io", name)};
    EACH_SETUP(setup, &trial) {
        struct run run = expect_cured_on(&trial, setup);
        EXPECT(run, count_of(run.err, summary) == count);
        for (size_t i = 0; i < count; i++)
            cr_expect(contains(run.err, format(" in call_%s\n", forms[i])), "%s went unreported on %s under %s",
                      forms[i], setup->device, setup->gate);
    }
}

Test(io, every_input)
{
    static const char *const forms[] = {IO_INPUTS(NAME)};
    expect_each_form_reported("every_input", forms, sizeof forms / sizeof *forms, "SUMMARY: umguard: illegal-write");
}

Test(io, every_output)
{
    static const char *const forms[] = {IO_OUTPUTS(NAME)};
    expect_each_form_reported("every_output", forms, sizeof forms / sizeof *forms, "SUMMARY: umguard: illegal-read");
}

TEST_CURED(io, descriptors_in_managed)
TEST_CURED(io, bad_arguments)
TEST_CURED(io, launch_during_blocked_read)
TEST_CURED(io, read_ends_while_active, .where = ON_FULL_DEVICES)
TEST_CURED(io, blocked_read_is_cancelled)
TEST_CURED(io, raw_system_calls)

Test(io, calls_race_with_launches)
{
    struct trial trial = {.argv = PROGRAM("io", "calls_race_with_launches"), .where = ON_FULL_DEVICES};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        expect_like(run, run_reference(&trial, setup), false);
        expect_silent(run);
    }
}

Test(io, cxx_streams)
{
    expect_cured(&(struct trial){.argv = PROGRAM("../processes/cxx", "streams", scratch_path("data"))});
}

Test(io, fortran)
{
    expect_cured(&(struct trial){.argv = ARGS(built("fortran"))});
}
