#include "tests/report/findings.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

void start(const char *options)
{
    static struct options parsed;
    char error[512];
    int file = open(scratch_path("stderr"), O_WRONLY | O_CREAT | O_APPEND, 0600);
    cr_assert(file >= 0 && dup2(file, STDERR_FILENO) >= 0 && close(file) == 0);
    cr_assert(options_parse(&parsed, options, error, sizeof error), "%s", error);
    policy = policy_of(&parsed);
    cr_assert(report_start(&parsed, error, sizeof error), "%s", error);
    unwind_load();
}

const char *printed(void)
{
    static size_t seen;
    const char *fresh = read_file(scratch_path("stderr")) + seen;
    seen += strlen(fresh);
    return fresh;
}

__attribute__((noinline)) const struct stack *here(void)
{
    struct trace trace;
    trace_capture(&trace, (uintptr_t)__builtin_return_address(0), false);
    return stack_keep(&trace);
}

struct finding touch_at(const struct stack *stack)
{
    return (struct finding){
        .kind = FINDING_TOUCH,
        .reason = REASON_ACTIVE,
        .touch = {.stack = stack, .address = 0x7010, .thread = 7},
        .allocation = {.base = 0x7000, .size = 1024},
        .work = {.name = "_Z4blurPf", .thread = 7, .given = GIVEN_YES},
    };
}

const char *reported(const struct finding *finding)
{
    report_finding(finding);
    return printed();
}

const char *scratch_file(const char *name, const char *content)
{
    FILE *file = fopen(scratch_path(name), "we");
    cr_assert(file && fputs(content, file) >= 0 && fclose(file) == 0);
    return scratch_path(name);
}

void expect_has(const char *text, const char *part)
{
    cr_assert(strstr(text, part), "no '%s' in:\n%s", part, text);
}

void expect_lacks(const char *text, const char *part)
{
    cr_assert(!strstr(text, part), "'%s' is in:\n%s", part, text);
}

void need_symbols(void)
{
#if !defined(HAVE_LIBBACKTRACE) || !defined(HAVE_DEMANGLER)
    cr_skip_test("this build has no libbacktrace or no demangler");
#endif
}
