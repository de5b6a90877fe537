// Wrong attachments, touches by the operating system, and unspecified touches. The cases are in programs/unseen.c.
#include "tests/support/trial.h"

#define CASE_OF(name, ...) (&(struct trial){.argv = PROGRAM("unseen", name), __VA_ARGS__})

static void expect_wrong_attachment(const struct trial *trial, const char *owner, bool curable)
{
    expect_harmless(trial, "report");
    EACH_SETUP(setup, trial) {
        expect_output(trial, setup, NULL, setup->limited ? "result 0\n" : "result 1\n");
        if (curable)
            expect_silent(expect_output(trial, setup, "sync", "result 1\n"));
        struct run run = run_buggy(trial, setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && count_of(run.err, "SUMMARY: umguard: wrong-attachment") == 1 &&
                        errors_in(run) == 0);
        EXPECT(run, contains(run.err, format("attached to %s", owner)) && contains(run.err, "gpu_managed") &&
                        contains(run.err, "cudaStreamAttachMemAsync"));
    }
}

#define WRONG_ATTACHMENT(name, owner, curable, ...)                           \
    Test(wrong_attachment, name)                                              \
    {                                                                         \
        expect_wrong_attachment(CASE_OF(#name, __VA_ARGS__), owner, curable); \
    }

WRONG_ATTACHMENT(host_memory, "the host", true)
WRONG_ATTACHMENT(another_streams_memory, "another stream", true)
WRONG_ATTACHMENT(host_memory_again_after_its_stream, "the host", true)
WRONG_ATTACHMENT(pointer_into_host_memory, "the host", true, .where = ON_SIMULATOR)
WRONG_ATTACHMENT(host_memory_in_a_graph, "the host", false)

Test(wrong_attachment, numbers_that_look_like_pointers)
{
    expect_harmless(CASE_OF("numbers_that_look_like_pointers", .where = ON_SIMULATOR), "report");
}

static void expect_reported_at_the_call(const struct trial *trial, const char *call)
{
    EACH_SETUP(setup, trial) {
        struct run run = expect_cured_on(trial, setup);
        EXPECT(run, errors_in(run) == 1 && contains(run.err, format(", by %s", call)) &&
                        contains(strstr(run.err, "SUMMARY"), "unseen.c:"));
    }
}

Test(by_the_system, ioctl)
{
    expect_reported_at_the_call(CASE_OF("by_ioctl"), "ioctl");
    expect_reported_at_the_call(CASE_OF("by_numbered_ioctl"), "ioctl");
}

Test(by_the_system, process_vm)
{
    if (test_emulator())
        cr_skip_test("qemu-user has no process_vm_readv");
    const char *const calls[] = {"process_vm_readv", "process_vm_writev"}, *const ends[] = {"local", "remote"};
    for (size_t i = 0; i < 4; i++)
        expect_reported_at_the_call(
            &(struct trial){.argv = PROGRAM("unseen", format("by_%s", calls[i / 2]), ends[i % 2])}, calls[i / 2]);
}

#define RESULTS "result 1\nresult 2\nresult 3\n"

Test(unspecified, touches_are_counted_in_one_line_in_report_mode)
{
    const struct trial *trial = CASE_OF("after_doubtful_syncs", .where = ON_FULL_DEVICES);
    expect_harmless(trial, "report");
    EACH_SETUP(setup, trial) {
        struct run run = expect_output(trial, setup, "report", RESULTS);
        EXPECT(run, count_of(run.err, "\n") == 1 && contains(run.err, " 3 touches ") && contains(run.err, "strict=1"));
        expect_silent(expect_output(trial, setup, "sync", RESULTS));
        run = run_buggy(CASE_OF("after_doubtful_syncs", .options = "strict=1"), setup, "report");
        EXPECT(run, run.status == ERROR_STATUS && contains(run.err, "SUMMARY: umguard: unspecified-read"));
    }
}

TEST_CURED(unseen, after_a_pageable_upload)
