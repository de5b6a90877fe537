#include "trace.h"

#include <stdio.h>
#include <string.h>

#include "play.h"

enum run { RUN_BARE, RUN_REPORT, RUN_STRICT, RUN_SYNC };
enum { ERROR_STATUS = 66 };

struct check {
    const struct trace *trace;
    const struct setup *setup;
    enum run run;
    struct log log;
};

// Criterion cuts long messages, so the log goes straight to stderr.
#define REQUIRE(check, condition, ...)                         \
    do {                                                       \
        if (!(condition)) {                                    \
            fprintf(stderr, "%s\n", (check)->log.description); \
            cr_assert_fail(__VA_ARGS__);                       \
        }                                                      \
    } while (0)

static bool has_verdict(const struct logged_step *step, const char *verdict)
{
    return strncmp(step->verdict, verdict, strlen(verdict)) == 0;
}

// The pinned gate cannot replace memory that the driver allocates by itself.
static bool lacks_coverage(const struct check *check)
{
    return (check->trace->variables || check->trace->managed_pool) && strcmp(check->setup->gate, "pinned") == 0;
}

static bool sees_touches(const struct check *check)
{
    return check->run != RUN_BARE && !lacks_coverage(check);
}

// A simulated limited device raises no fault for an unspecified touch, but one that a copy makes needs no fault.
static bool sees_unspecified(const struct check *check, const struct logged_step *step)
{
    return !check->setup->limited || strncmp(step->text, "copy ", strlen("copy ")) == 0;
}

static unsigned count_unspecified(const struct check *check)
{
    unsigned count = 0;
    for (const struct logged_step *step = check->log.steps; step <= log_last(&check->log); step++)
        count += has_verdict(step, "unspecified") && sees_touches(check) && sees_unspecified(check, step);
    return count;
}

static bool must_die(const struct check *check, const struct logged_step *step)
{
    if (has_verdict(step, "illegal"))
        return check->setup->limited && (check->run == RUN_BARE || step->inside);
    return has_verdict(step, "freed");
}

// The kind that the step's SUMMARY line must have, or NULL for none.
static const char *due_error(const struct check *check, const struct logged_step *step)
{
    if (has_verdict(step, "freed") && check->run != RUN_BARE)
        return "use-after-free";
    if (check->run == RUN_SYNC || !sees_touches(check))
        return NULL;
    const char *access = strstr(step->text, "write") ? "write" : "read";
    bool strict = check->run == RUN_STRICT;
    if (has_verdict(step, "illegal"))
        return format("illegal-%s", access);
    if (has_verdict(step, "unspecified") && strict && sees_unspecified(check, step))
        return format("unspecified-%s", access);
    if (has_verdict(step, "refused") && strict && !strstr(step->verdict, "again"))
        return "refused-call";
    return NULL;
}

static void check_wording(const struct check *check, const char *report)
{
    for (const char *const *part = check->trace->says; part && *part; part++)
        REQUIRE(check, strstr(report, *part), "the report does not say '%s'", *part);
    for (const char *const *part = check->trace->omits; part && *part; part++)
        REQUIRE(check, !strstr(report, *part), "the report says '%s'", *part);
}

// Returns whether the step was reported as an error.
static bool check_output(const struct check *check, const struct logged_step *step)
{
    const char *error = due_error(check, step);
    if (error) {
        REQUIRE(check, count_of(step->output, format("SUMMARY: umguard: %s", error)) == 1,
                "'%s' is not reported once as %s", step->text, error);
        check_wording(check, step->output);
        return true;
    }
    if (has_verdict(step, "refused") && check->run == RUN_REPORT && !strstr(step->verdict, "again")) {
        REQUIRE(check, count_of(step->output, "umguard: warning:") == 1 && !strstr(step->output, "SUMMARY"),
                "'%s' does not get one warning", step->text);
        check_wording(check, step->output);
    } else if (must_die(check, step) && check->run == RUN_SYNC) {
        REQUIRE(check, strstr(step->output, "umguard"), "the death at '%s' is not explained", step->text);
    } else if (strcmp(step->text, "end") == 0 && check->run == RUN_REPORT &&
               strstr(check->trace->steps, "-> refused")) {
        REQUIRE(check, strstr(step->output, "refused-call"), "the warning is not listed at exit");
    } else if (strcmp(step->text, "end") == 0 && check->run == RUN_REPORT && count_unspecified(check)) {
        REQUIRE(check,
                count_of(step->output, "\n") == 1 && strstr(step->output, "strict=1") &&
                    strstr(step->output, format(" %u touch", count_unspecified(check))),
                "the unspecified touches are not counted in one line at exit");
    } else if (lacks_coverage(check)) {
        REQUIRE(check, !strstr(step->output, "SUMMARY"), "'%s' is reported", step->text);
    } else {
        REQUIRE(check, !*step->output, "'%s' is not passed in silence", step->text);
    }
    return false;
}

static void check_refusal(const struct check *check, const struct logged_step *step)
{
    bool hint = has_verdict(step, "refused-hint");
    if (!check->setup->limited || (hint && check->run == RUN_SYNC))
        REQUIRE(check, !step->result, "'%s' fails", step->text);
    else
        REQUIRE(check, step->result && (!hint || strcmp(step->result, "error 101") == 0), "'%s' is not refused",
                step->text);
}

// A read that is not legal has the right value only where umguard sees it and can wait.
static void check_value(const struct check *check, const struct logged_step *step)
{
    const char *read = strstr(step->text, "read ");
    char due[16];
    if (!read || !step->result || sscanf(read, "read %*s %15s", due) != 1)
        return;
    bool legal = !*step->verdict || has_verdict(step, "legal");
    bool trapped = sees_touches(check) && (has_verdict(step, "illegal") || !check->setup->limited);
    if (legal || (trapped && !step->inside))
        REQUIRE(check, strcmp(step->result, due) == 0, "'%s' gives %s", step->text, step->result);
}

static void check_log(const struct check *check)
{
    const struct log *log = &check->log;
    bool errors = false;
    for (const struct logged_step *step = log->steps; step <= log_last(log); step++) {
        if (strcmp(step->text, "end") == 0 && errors)
            break;
        errors |= check_output(check, step);
        check_value(check, step);
        if (has_verdict(step, "refused"))
            check_refusal(check, step);
        if (must_die(check, step)) {
            REQUIRE(check, step == log_last(log) && log->outcome.signal, "'%s' does not kill", step->text);
            REQUIRE(check, has_verdict(step, "freed") || log->outcome.signal == device_signal(check->setup->device),
                    "'%s' kills with the wrong signal", step->text);
            return;
        }
    }
    REQUIRE(check, count_of(log->outcome.err, "cannot guard") == lacks_coverage(check),
            "a gate that cannot guard must say so once");
    REQUIRE(check, log_finished(log), "the trace stops at '%s'", log_last(log)->text);
    REQUIRE(check, log->outcome.status == (errors ? ERROR_STATUS : 0), "the exit status is wrong");
}

// A process costs a second on a real GPU, so there a trace runs only where its verdicts make a difference.
static bool is_worth_running(const struct trace *trace, const struct setup *setup, enum run run)
{
    if (setup->limited && trace->full_device)
        return false;
    if (run == RUN_BARE)
        return setup->limited;
    if (!testing_on_gpu() || run == RUN_STRICT)
        return true;
    bool depends_on_strict = strstr(trace->steps, "-> unspecified") || strstr(trace->steps, "-> refused");
    return run == RUN_REPORT ? depends_on_strict : strstr(trace->steps, "-> illegal") != NULL;
}

static void skip_what_a_gpu_cannot_run(const struct trace *trace)
{
    if (trace->simulated)
        cr_skip_test("has steps that only the simulated driver can play");
    if (trace->variables)
        cr_skip_test("__managed__ variables are tested on the simulated driver only");
    if (trace->second_gpu)
        cr_skip_test("needs the simulated driver's second GPU");
    if (trace->env)
        cr_skip_test("needs a schedule that only the simulated driver can be given");
    if (trace->batch_hint)
        cr_skip_test("batch hints need the driver's own managed pages, which only the simulated driver provides here");
    if (trace->managed_pool)
        cr_skip_test("managed pools are tested on the simulated driver only");
}

void trace_check(const struct trace *trace)
{
    static const char *const modes[] = {
        [RUN_REPORT] = "mode=report", [RUN_STRICT] = "strict=1", [RUN_SYNC] = "mode=sync"};
    if (testing_on_gpu())
        skip_what_a_gpu_cannot_run(trace);
    struct play play = {.trace = format("alloc g global; write g 0; %s", trace->steps),
                        .env = trace->second_gpu ? ARGS("UMGUARD_SIM_DEVICES=2") : trace->env};
    if (trace->variables || trace->per_thread)
        play.player = trace->variables ? "player-variables" : "player-per-thread";
    for (const struct setup *setup = test_setups(); setup->device; setup++) {
        for (enum run run = RUN_BARE; run <= RUN_SYNC; run++) {
            if (!is_worth_running(trace, setup, run))
                continue;
            play.device = setup->device;
            play.options = run == RUN_BARE ? NULL : format("gate=%s,%s", setup->gate, modes[run]);
            check_log(&(struct check){trace, setup, run, play_run(&play)});
        }
    }
}
