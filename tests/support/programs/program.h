// What the programs under test share. Each is a table of cases, and runs the one that its first argument names. A case
// prints what it observes, so that a test can compare a guarded run with a bare one.
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct program_case {
    const char *name;
    void (*run)(void);
};

// clang-format off
#define CASE(function) {#function, function}
// clang-format on
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(condition) ((condition) ? (void)0 : program_fail(__FILE__, __LINE__, #condition))

int program_run(const struct program_case *cases, size_t count, int argc, char **argv);

// The argument after the case's name.
const char *program_argument(void);

// Replaces the process with another case of the same program.
void program_exec(const char *name) __attribute__((noreturn));

void program_fail(const char *file, int line, const char *condition) __attribute__((noreturn));

// Writes one line to the standard output, unbuffered and without a lock, so that handlers and dying programs may use
// it.
void say(const char *pattern, ...) __attribute__((format(printf, 1, 2)));

// How much longer a time limit must be here: the guest is emulated.
unsigned limit_factor(void);

double seconds_now(void);
void sleep_ms(unsigned milliseconds);
pthread_t thread_start(void *(*run)(void *), void *argument);
void thread_join(pthread_t thread);

// From now on the calling thread, and no other, handles SIGALRM every millisecond.
void fast_timer_start(void);

// write(), past every hook, as inline assembly makes it. A failure gives minus the error.
long unhooked_write(int file, const volatile void *bytes, size_t size);

// libc's second name for sigaction, which umguard does not hook.
int unhooked_sigaction(int signal, const struct sigaction *action, struct sigaction *old) __asm__("__sigaction");

// A page of the program's own, which is none of umguard's business.
void *page_map(int protection);

// The number after `label` in /proc/self/status.
long status_number(const char *label);
size_t mapping_count(void);

#ifdef __cplusplus
}
#endif
