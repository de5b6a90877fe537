// Programs that were not written for umguard, bare and preloaded, with CUDA started and work in flight.
#include <unistd.h>

#include "tests/support/trial.h"

#define SYSTEM_PYTHON "/usr/bin/python3"

// Only under the best gate that the machine has, since these take long. Returns the bare run.
static struct run expect_same_as_bare(const char *const *argv, const char *const *env)
{
    if (test_emulator())
        cr_skip_test("this machine's programs are for another CPU");
    const struct trial trial = {
        .argv = argv, .env = env, .options = "watch=all", .where = ON_SIMULATOR, .timeout = 240};
    const struct setup *setup = setup_first(&trial);
    struct run bare = run_reference(&trial, setup);
    expect_left_alone(&trial, setup, bare);
    EXPECT(bare, contains(bare.out, "the GPU is busy"));
    return bare;
}

static bool succeeds(const char *const *argv)
{
    return process_run(&(struct process){.argv = argv}).status == 0;
}

// It says which stressors passed on stderr, in an order that varies, and fails unless all did.
// The stressors with threads of their own run for a time: they give up if their first thread alone reaches a count.
static void stress(const char *stressors)
{
    if (!succeeds(ARGS("sh", "-c", "command -v stress-ng")))
        cr_skip_test("needs stress-ng");
    const char *script =
        "cd \"$1\" && for name in $2; do echo \"$name\"; "
        "case $name in mutex|sem) limit='--timeout 1';; *) limit=\"--$name-ops 300 --timeout 2\";; esac; "
        "LD_PRELOAD=\"$LD_PRELOAD $0\" stress-ng \"--$name\" 1 $limit --verify || exit; done";
    struct run bare = expect_same_as_bare(
        ARGS("sh", "-c", script, built("libbusy_gpu.so"), scratch_path(""), stressors), ARGS("BUSY_IN_CHILDREN=1"));
    EXPECT(bare, count_of(bare.out, "the GPU is busy") > count_of(stressors, " "));
}

Test(stress_ng, threads)
{
    stress("pthread mutex sem futex yield fork vfork clone context");
}

Test(stress_ng, signals)
{
    stress("signal sigsegv sigfpe sigpending sigsuspend sigq sigrt sigpipe sigtrap signest timer itimer longjmp");
}

Test(stress_ng, input_and_output)
{
    stress("pipe fifo poll sockpair mq msg eventfd aio getrandom memcpy dup splice vm-splice vm-rw zero");
}

#define CPYTHON_TESTS(least, ...)                                                                            \
    if (access(SYSTEM_PYTHON, X_OK) != 0 || !succeeds(ARGS(SYSTEM_PYTHON, "-c", "import test.test_os")))     \
        cr_skip_test("needs the tests of the system's Python");                                              \
    struct run bare =                                                                                        \
        expect_same_as_bare(ARGS(SYSTEM_PYTHON, "-B", source_path("tests/foreign/programs/cpython_host.py"), \
                                 built("libbusy_gpu.so"), __VA_ARGS__),                                      \
                            NULL);                                                                           \
    EXPECT(bare, number_after(bare.out, "passed ") >= (least))

Test(cpython, os)
{
    CPYTHON_TESTS(300, "test_os", "test_posix", "test_select", "test_fcntl");
}

Test(cpython, threads)
{
    CPYTHON_TESTS(150, "test_thread", "test_threading", "test_threadsignals");
}

// Its tests of interval timers, interrupted calls and signal storms take a minute, and stress-ng has their like.
Test(cpython, signals)
{
    CPYTHON_TESTS(30, "test_signal.GenericTests", "test_signal.PosixTests", "test_signal.WakeupFDTests",
                  "test_signal.WakeupSocketSignalTests", "test_signal.PendingSignalsTests",
                  "test_signal.RaiseSignalTest");
}

// Those that use only sockets of their own, and look no name up.
Test(cpython, sockets)
{
    CPYTHON_TESTS(100, "test_socket.BasicTCPTest", "test_socket.BasicUDPTest", "test_socket.BasicSocketPairTest",
                  "test_socket.NonBlockingTCPTests", "test_socket.SendmsgUnixStreamTest",
                  "test_socket.RecvmsgUnixStreamTest", "test_socket.RecvmsgSCMRightsStreamTest",
                  "test_socket.RecvmsgIntoUDPTest", "test_socket.InterruptedRecvTimeoutTest",
                  "test_socket.InterruptedSendTimeoutTest", "test_socket.TestUnixDomain",
                  "test_socket.SendfileUsingSendfileTest");
}
