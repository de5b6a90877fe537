// Programs with their own handlers for SIGSEGV and SIGBUS, which must see their own faults and none of umguard's.
#include <errno.h>
#include <fenv.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/programs/gpu.h"

// Still exported by libc, but no longer declared.
extern sighandler_t bsd_signal(int number, sighandler_t handler);

static word *volatile own_page;
static word *managed;
static char *alternate;
static size_t alternate_size;
static sigjmp_buf escape;

static void install(void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    sigaddset(&action.sa_mask, SIGUSR2);
    REQUIRE(sigaction(SIGSEGV, &action, NULL) == 0 && sigaction(SIGBUS, &action, NULL) == 0);
}

// Has a closed page below it, so that an overflow cannot pass unseen.
static void use_alternate_stack(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *area = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(area != MAP_FAILED && mprotect(area, page, PROT_NONE) == 0);
    alternate = area + page;
    alternate_size = size;
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = size}, NULL) == 0);
}

static void open_own_page(void)
{
    mprotect((void *)own_page, sizeof *own_page, PROT_READ | PROT_WRITE);
}

static void fault_on_own_page(void)
{
    own_page = page_map(PROT_NONE);
    *own_page = 1;
}

static void describe(int number, const char *how)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    char *frame = __builtin_frame_address(0);
    say("%s: signal %d, blocked SEGV %d BUS %d USR1 %d USR2 %d, alternate stack %d", how, number,
        sigismember(&mask, SIGSEGV), sigismember(&mask, SIGBUS), sigismember(&mask, SIGUSR1),
        sigismember(&mask, SIGUSR2), frame >= alternate && frame < alternate + alternate_size);
}

static void repair(int number, siginfo_t *info, void *context)
{
    REQUIRE(context && info->si_addr == (void *)own_page && info->si_code == SEGV_ACCERR);
    describe(number, "with siginfo");
    open_own_page();
}

static void repair_plainly(int number)
{
    REQUIRE(own_page && number == SIGSEGV);
    describe(number, "plain");
    open_own_page();
}

static void alternate_faults(word *counter)
{
    for (int i = 0; i < 2; i++) {
        gpu_touch_early(counter);
        fault_on_own_page();
    }
}

static void installed_before(void)
{
    install(repair, 0);
    alternate_faults(gpu_start_and_touch());
}

static void installed_after(void)
{
    word *counter = gpu_start_and_touch();
    install(repair, 0);
    alternate_faults(counter);
}

static void installed_by_older_calls(void)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    sighandler_t (*const installers[])(int, sighandler_t) = {signal, bsd_signal, sysv_signal, __sysv_signal, sigset};
#pragma GCC diagnostic pop
    word *counter = gpu_start_and_touch();
    for (size_t i = 0; i < COUNT(installers); i++) {
        say("was default: %d", installers[i](SIGSEGV, repair_plainly) == SIG_DFL);
        installers[i](SIGBUS, repair_plainly);
        gpu_touch_early(counter);
        fault_on_own_page();
    }
}

static void reset_by_first_fault(void)
{
    install(repair, (int)SA_RESETHAND);
    alternate_faults(gpu_start_and_touch());
}

static void set_back_to_default(void)
{
    install(repair, 0);
    word *counter = gpu_start_and_touch();
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    alternate_faults(counter);
}

static void not_deferred(void)
{
    install(repair, SA_NODEFER);
    alternate_faults(gpu_start_and_touch());
}

static void on_alternate_stack(void)
{
    use_alternate_stack(65536);
    word *counter = gpu_start_and_touch();
    install(repair, SA_ONSTACK);
    alternate_faults(counter);
}

static void off_alternate_stack(void)
{
    use_alternate_stack(65536);
    install(repair, 0);
    alternate_faults(gpu_start_and_touch());
}

static void repair_in_silence(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    REQUIRE(info->si_addr == (void *)own_page);
    open_own_page();
}

static void small_alternate_stack(void)
{
    use_alternate_stack(8192);
    install(repair_in_silence, SA_ONSTACK);
    alternate_faults(gpu_start_and_touch());
}

static void *read_managed(void *value)
{
    *(unsigned *)value = *managed;
    return NULL;
}

static void small_thread_stack(void)
{
    gpu_start();
    managed = gpu_managed(sizeof *managed);
    *managed = 0;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    REQUIRE(pthread_attr_setstacksize(&attributes, (size_t)PTHREAD_STACK_MIN + 8192) == 0);
    gpu_add(NULL, managed, SLOW_US);
    gpu_missing_sync();
    pthread_t thread;
    unsigned value;
    REQUIRE(pthread_create(&thread, &attributes, read_managed, &value) == 0);
    thread_join(thread);
    say("counter %u", value);
}

static void jump_out(int number, siginfo_t *info, void *context)
{
    (void)context;
    REQUIRE(info->si_addr == (void *)own_page);
    siglongjmp(escape, number);
}

static void fault_and_escape(int restore_mask)
{
    if (sigsetjmp(escape, restore_mask) == 0)
        fault_on_own_page();
    describe(0, "escaped");
}

static void leaves_by_siglongjmp(void)
{
    install(jump_out, 0);
    word *counter = gpu_start_and_touch();
    for (int i = 0; i < 3; i++) {
        fault_and_escape(true);
        gpu_touch_early(counter);
    }
}

// The program goes on with SIGSEGV blocked, which is harmless until its next fault.
static void leaves_without_its_mask(void)
{
    install(jump_out, 0);
    word *counter = gpu_start_and_touch();
    fault_and_escape(false);
    gpu_touch_early(counter);
}

static void repair_and_read(int number, siginfo_t *info, void *context)
{
    repair(number, info, context);
    say("in the handler %u", *managed);
}

static void handler_touches(void)
{
    install(repair_and_read, 0);
    managed = gpu_start_and_touch();
    gpu_add(NULL, managed, SLOW_US);
    gpu_missing_sync();
    fault_on_own_page();
}

static void read_back(void)
{
    struct sigaction found;
    word *counter = gpu_start_and_touch();
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 2; i++) {
            REQUIRE(sigaction(i ? SIGBUS : SIGSEGV, NULL, &found) == 0);
            say("default %d, own %d, flags %#x, masks SEGV %d USR2 %d", found.sa_handler == SIG_DFL,
                found.sa_sigaction == repair, found.sa_flags & (SA_SIGINFO | SA_ONSTACK | SA_RESTART | SA_NODEFER),
                sigismember(&found.sa_mask, SIGSEGV), sigismember(&found.sa_mask, SIGUSR2));
        }
        install(repair, SA_RESTART);
        gpu_touch_early(counter);
    }
    stack_t stack;
    REQUIRE(sigaltstack(NULL, &stack) == 0);
    say("alternate stack disabled: %d", stack.ss_flags == SS_DISABLE);
}

static void thread_state_is_preserved(void)
{
    word *counter = gpu_start_and_touch();
    volatile int *error = &errno;
    gpu_add(NULL, counter, SLOW_US);
    gpu_missing_sync();
    fesetround(FE_UPWARD);
    *error = EDOM;
    *counter += 10;
    int found = *error;
    say("errno %d, rounding kept %d, counter %u", found, fegetround() == FE_UPWARD, *counter);
}

static unsigned recurse(unsigned depth)
{
    volatile char frame[1024] = {(char)depth};
    return depth == ~0U ? 0 : recurse(depth + 1) + (unsigned)frame[depth % sizeof frame];
}

static void overflow_is_handled(void)
{
    use_alternate_stack(16384);
    struct sigaction action = {.sa_flags = SA_ONSTACK};
    action.sa_handler = _exit;
    REQUIRE(sigaction(SIGSEGV, &action, NULL) == 0);
    gpu_start_and_touch();
    say("%u", recurse(0));
}

static void overflow_kills(void)
{
    gpu_start_and_touch();
    say("%u", recurse(0));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {
        CASE(installed_before),
        CASE(installed_after),
        CASE(installed_by_older_calls),
        CASE(reset_by_first_fault),
        CASE(set_back_to_default),
        CASE(not_deferred),
        CASE(on_alternate_stack),
        CASE(off_alternate_stack),
        CASE(small_alternate_stack),
        CASE(small_thread_stack),
        CASE(leaves_by_siglongjmp),
        CASE(leaves_without_its_mask),
        CASE(handler_touches),
        CASE(read_back),
        CASE(thread_state_is_preserved),
        CASE(overflow_is_handled),
        CASE(overflow_kills),
    };
    return program_run(cases, COUNT(cases), argc, argv);
}
