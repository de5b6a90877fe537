// Interpreters, virtual machines and sanitizers that have their own use for signals, unwinders and interposition.
#include "tests/support/trial.h"

static bool succeeds(const char *command)
{
    return process_run(&(struct process){.argv = ARGS("sh", "-c", command)}).status == 0;
}

static const char *script(const char *name)
{
    return source_path(format("tests/hosts/programs/%s", name));
}

// The interpreter itself, where python3 is a version manager's shell script.
static const char *python(void)
{
    return process_run(&(struct process){.argv = ARGS("python3", "-c", "import sys; print(sys.executable, end='')")})
        .out;
}

Test(hosts, python_with_faulthandler)
{
    expect_cured(&(struct trial){.argv = ARGS(python(), script("faulthandler_host.py"), built("libgpu.so"), "live")});
}

Test(hosts, faulthandler_sees_only_the_real_crash)
{
    struct trial trial = {.argv = ARGS(python(), script("faulthandler_host.py"), built("libgpu.so"), "crash"),
                          .signal = SIGSEGV};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        expect_like(run, run_reference(&trial, setup), false);
        EXPECT(run, count_of(run.err, "Fatal Python error") == 1 && contains(run.err, "in string_at"));
    }
}

Test(hosts, cupy_with_a_numpy_view)
{
    if (!testing_on_gpu() || !succeeds("python3 -c 'import cupy'"))
        cr_skip_test("needs a real GPU, and CuPy");
    expect_cured(&(struct trial){.argv = ARGS(python(), script("cupy_host.py")), .timeout = 120});
}

Test(hosts, jvm)
{
    const char *library = built("libjvm_native.so");
    if (!succeeds("command -v java"))
        cr_skip_test("needs java");
    expect_cured(&(struct trial){.argv = ARGS("java", "-XX:+UseSerialGC", "-XX:-UsePerfData",
                                              format("-XX:ErrorFile=%s", scratch_path("crash")), "-cp",
                                              build_path("tests/hosts"), "JvmHost", library)});
}

static void expect_send_cured(const char *launcher, const char *program, const char *const *env)
{
    if (!succeeds(format("command -v %s", launcher)))
        cr_skip_test("needs %s", launcher);
    const char *const memories[][2] = {{"managed", "illegal-read"}, {"pinned", "pinned-read"}};
    for (size_t i = 0; i < 2; i++) {
        struct trial trial = {.argv = ARGS(launcher, "-n", "2", program, memories[i][0]),
                              .env = env,
                              .options = format("watch=%s", memories[i][0]),
                              .timeout = 120};
        EACH_SETUP(setup, &trial) {
            struct run run = expect_cured_on(&trial, setup);
            EXPECT(run, errors_in(run) == 1 && contains(run.err, "MPI_Send") &&
                            contains(run.err, format("SUMMARY: umguard: %s mpi_host.c:", memories[i][1])));
        }
    }
    struct trial collectives = {.argv = ARGS(launcher, "-n", "2", program, "collectives"),
                                .env = env,
                                .options = "watch=pinned",
                                .timeout = 120};
    expect_harmless(&collectives, "report");
    struct trial forms = {
        .argv = ARGS(launcher, "-n", "2", program, "other_forms"), .env = env, .options = "watch=all", .timeout = 120};
    EACH_SETUP(setup, &forms)
        expect_silent(expect_output(&forms, setup, "sync", "released 1\nsum 7\nreceived 1\n"));
}

Test(hosts, mpich)
{
    expect_send_cured("mpiexec.mpich", built("mpich_host"), NULL);
}

Test(hosts, open_mpi)
{
    expect_send_cured("mpiexec.openmpi", built("openmpi_host"),
                      ARGS("OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                           "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_btl=self,vader"));
}

Test(hosts, cxx_throws_inside_c)
{
    expect_cured(&(struct trial){.argv = PROGRAM("c_host", "plugin_throws", built("libthrowing_plugin.so"))});
}

static struct trial asan_trial(const char *const *argv, int status)
{
    // The driver maps memory in ASan's shadow gap, and the programs free nothing at exit.
    static const char *const env[] = {"ASAN_OPTIONS=protect_shadow_gap=0:detect_leaks=0", NULL};
    return (struct trial){.argv = argv, .env = env, .status = status};
}

Test(hosts, asan)
{
    struct trial trial = asan_trial(PROGRAM("asan_host", "touches"), 0);
    expect_cured(&trial);
}

static void expect_asan_finds(const char *name, const char *finding)
{
    struct trial trial = asan_trial(PROGRAM("asan_host", name), 1);
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        expect_like(run, run_reference(&trial, setup), false);
        EXPECT(run, contains(run.err, finding));
    }
}

Test(hosts, asan_still_checks_memcpy)
{
    expect_asan_finds("heap_overflow", "AddressSanitizer: heap-buffer-overflow");
}

Test(hosts, asan_still_gets_its_faults)
{
    expect_asan_finds("wild_write", "AddressSanitizer: SEGV");
}

// ThreadSanitizer takes every handler for an asynchronous one, from which the driver may not be called. And the
// driver's own memmove reaches it through umguard's hook, where the suppression does not know it for the driver's.
static void expect_no_race(const char *host, const char *library, const char *mode)
{
    struct trial trial = {
        .argv = PROGRAM(host, "mingle"),
        .env = ARGS(
            format("LD_PRELOAD=%s", library),
            format("TSAN_OPTIONS=report_signal_unsafe=0 intercept_intrin=0 suppressions='%s'", script("tsan.supp"))),
        .where = ON_SIMULATOR,
        .timeout = 120,
    };
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, mode);
        EXPECT(run, run.status == (strcmp(mode, "sync") == 0 ? 0 : ERROR_STATUS) && contains(run.out, "exact"));
        EXPECT(run, !contains(run.err, "ThreadSanitizer"));
    }
}

Test(hosts, tsan)
{
    expect_no_race("tsan_host", build_path("libumguard.so"), "sync");
    expect_no_race("tsan_host", build_path("libumguard.so"), "report");
}

// As clang links it: in the executable, which exports its functions. They then come before umguard's hooks.
Test(hosts, static_tsan)
{
    expect_no_race("static_tsan_host", build_path("libumguard.so"), "sync");
    expect_no_race("static_tsan_host", build_path("libumguard.so"), "report");
}

Test(locking, has_no_race_in_sync_mode)
{
    expect_no_race("tsan_host", built("libumguard_tsan.so"), "sync");
}

Test(locking, has_no_race_in_report_mode)
{
    expect_no_race("tsan_host", built("libumguard_tsan.so"), "report");
}
