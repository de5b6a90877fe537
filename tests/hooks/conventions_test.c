// A hook leaves its caller's stack, its saved registers and errno as the real function does. The cases are in
// programs/conventions.c.
#include "tests/support/trial.h"

#define CONVENTIONS(name) PROGRAM("conventions", name)

static void need_x86_64(void)
{
#ifndef __x86_64__
    cr_skip_test("the caller is written in x86-64 assembly");
#endif
}

TestSuite(conventions, .init = need_x86_64);

Test(conventions, without_cuda)
{
    struct outcome run = process_run(&(struct process){.argv = CONVENTIONS("without_cuda"), .options = ""});
    cr_expect_str_eq(run.out, "called them all\n", "signal %d after:\n%s", run.signal, run.out);
}

// A limited device is left out: there the real function is given umguard's copy of the memory.
Test(conventions, on_free_managed_memory)
{
    const struct trial trial = {.argv = CONVENTIONS("on_free_managed_memory"), .where = ON_FULL_DEVICES};
    EACH_SETUP(setup, &trial) {
        expect_silent(expect_output(&trial, setup, "report", "called them all\n"));
    }
}

Test(conventions, unknown_entry_point)
{
    need_simulator();
    struct outcome run = process_run(&(struct process){
        .argv = CONVENTIONS("unknown_entry_point"),
        .env = ARGS(format("LD_LIBRARY_PATH=%s", build_path("tests/hooks"))),
        .options = "",
    });
    cr_expect_str_eq(run.out, "returned 1002\ndigits 1234567893\n", "signal %d after:\n%s", run.signal, run.out);
    cr_expect(contains(run.err, "cuLaunchNothing") && contains(run.err, "cuLaunchWide"), "%s", run.err);
}
