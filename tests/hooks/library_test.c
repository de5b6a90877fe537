// The library as the loader sees it: what it exports, and what it needs.
#include <criterion/criterion.h>
#include <string.h>

#include "tests/support/process.h"

// clang-format off
static const char expected[] = " "
#define CALL(name, suffix, ...) #name #suffix " "
#define TWIN(name, suffix, version, twin_suffix, ...) #name #suffix " " #name #suffix #twin_suffix " "
#include "hooks/calls.def"
    "cuGetProcAddress cuGetProcAddress_v2 dlsym dlopen dlmopen __gmon_start__ "

    "memcpy memmove memset __memcpy_chk __memmove_chk __memset_chk "

#define LIBC(result, symbol, ...) #symbol " "
#define ALIAS LIBC
#define SYSTEM LIBC
#include "hooks/libc.def"
    "ioctl syscall dup2 dup3 freopen freopen64 pthread_create pthread_join thrd_create mq_notify getaddrinfo_a pthread_cancel "
    "mprotect setvbuf setbuf setbuffer aio_read aio_read64 aio_write aio_write64 aio_fsync aio_fsync64 " "lio_listio lio_listio64 "
    "clock_gettime gettimeofday timespec_get clock "
    "printf fprintf vprintf vfprintf __printf_chk __fprintf_chk __vfprintf_chk puts fputs fputs_unlocked "

    "sigaction signal bsd_signal ssignal sysv_signal __sysv_signal sigset sigignore "
    "sigprocmask pthread_sigmask sighold sigrelse timer_create "
    "sigblock sigsetmask siggetmask sigpause setcontext swapcontext pthread_attr_setsigmask_np "
    "__sigsetjmp setjmp longjmp _longjmp siglongjmp __longjmp_chk clone makecontext sigaltstack pkey_alloc pkey_free "

    "_exit _Exit quick_exit __asan_default_options "
    "umguard_on_start umguard_on_report umguard_on_crash umguard_describe umguard_print umguard_next_report ";
// clang-format on

static char *inspect(const char *script)
{
    if (test_emulator())
        cr_skip_test("this machine's binutils may not read a library for another CPU");
    struct outcome run = process_run(&(struct process){.argv = ARGS("sh", "-c", script, build_path("libumguard.so"))});
    cr_assert(run.status == 0 && *run.out, "%s: %s", script, run.err);
    return run.out;
}

static void expect_all_in(const char *names, const char *others, const char *complaint)
{
    for (size_t length; *(names += strspn(names, " ")); names += length) {
        length = strcspn(names, " ");
        cr_expect(strstr(others, format(" %.*s ", (int)length, names)), "%.*s %s", (int)length, names, complaint);
    }
}

// Any other export would take the place of a function of the program's.
Test(library, exports_its_hooks_and_nothing_else)
{
    const char *exported = format(" %s", inspect("nm -DP --defined-only \"$0\" | cut -d' ' -f1 | tr '\\n' ' '"));
    expect_all_in(exported, expected, "is exported");
    expect_all_in(expected, exported, "is not exported");
}

Test(library, needs_only_libc)
{
    // Before 2.34, glibc came in parts.
    const char *glibc = " libc.so.6 libdl.so.2 libpthread.so.0 librt.so.1 ld-linux-aarch64.so.1 ld-linux-x86-64.so.2 ";
    const char *needed = inspect("objdump -p \"$0\" | sed -n 's/NEEDED//p' | tr '\\n' ' '");
    expect_all_in(needed, glibc, "is needed");
}
