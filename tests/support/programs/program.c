#include "program.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { EXIT_BROKEN = 99 };

static char **arguments;

int program_run(const struct program_case *cases, size_t count, int argc, char **argv)
{
    arguments = argv;
    for (size_t i = 0; argc > 1 && i < count; i++) {
        if (strcmp(cases[i].name, argv[1]) == 0) {
            cases[i].run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s CASE [ARGUMENT]\ncases:\n", argv[0]);
    for (size_t i = 0; i < count; i++)
        fprintf(stderr, "  %s\n", cases[i].name);
    return EXIT_BROKEN;
}

const char *program_argument(void)
{
    REQUIRE(arguments[2]);
    return arguments[2];
}

void program_exec(const char *name)
{
    execl(arguments[0], arguments[0], name, NULL);
    program_fail(__FILE__, __LINE__, "exec");
}

void program_fail(const char *file, int line, const char *condition)
{
    say("%s:%d: failed: %s (errno %d)", file, line, condition, errno);
    _exit(EXIT_BROKEN);
}

void say(const char *pattern, ...)
{
    char line[512];
    va_list values;
    va_start(values, pattern);
    vsnprintf(line, sizeof line - 1, pattern, values);
    va_end(values);
    size_t length = strlen(line);
    line[length++] = '\n';
    if (write(STDOUT_FILENO, line, length) != (ssize_t)length)
        _exit(EXIT_BROKEN);
}

unsigned limit_factor(void)
{
    return getenv("UMGUARD_TEST_GUEST") ? 5 : 1;
}

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void sleep_ms(unsigned milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    while (nanosleep(&left, &left) != 0)
        continue;
}

static void tick(int number)
{
    (void)number;
}

// An older glibc has the timers in another library, and no public name for the thread's field.
void fast_timer_start(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    const struct timespec period = {.tv_nsec = 1000000};
    int timer;
    REQUIRE(signal(SIGALRM, tick) != SIG_ERR);
    REQUIRE(syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){period, period}, NULL) == 0);
}

pthread_t thread_start(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

void thread_join(pthread_t thread)
{
    REQUIRE(pthread_join(thread, NULL) == 0);
}

long unhooked_write(int file, const volatile void *bytes, size_t size)
{
#ifdef __x86_64__
    long result = SYS_write;
    __asm__ volatile("syscall" : "+a"(result) : "D"(file), "S"(bytes), "d"(size) : "rcx", "r11", "memory");
#else
    register long result __asm__("x0") = file;
    register const volatile void *second __asm__("x1") = bytes;
    register size_t third __asm__("x2") = size;
    register long number __asm__("x8") = SYS_write;
    __asm__ volatile("svc 0" : "+r"(result) : "r"(second), "r"(third), "r"(number) : "memory");
#endif
    return result;
}

void *page_map(int protection)
{
    void *page = mmap(NULL, (size_t)getpagesize(), protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    return page;
}

long status_number(const char *label)
{
    FILE *status = fopen("/proc/self/status", "r");
    REQUIRE(status);
    char line[512];
    do
        REQUIRE(fgets(line, sizeof line, status));
    while (strncmp(line, label, strlen(label)) != 0);
    fclose(status);
    return strtol(line + strlen(label), NULL, 10);
}

size_t mapping_count(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    size_t count = 0;
    for (int letter; (letter = getc_unlocked(maps)) != EOF;)
        count += letter == '\n';
    fclose(maps);
    return count;
}
