#include "shim/report/report.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "shim/base/lasting.h"
#include "shim/base/shield.h"
#include "shim/base/table.h"
#include "shim/report/json.h"
#include "shim/report/matches.h"
#include "shim/report/notice.h"
#include "shim/report/output.h"
#include "shim/report/print.h"
#include "shim/report/record.h"
#include "shim/report/tally.h"
#include "shim/report/turn.h"
#include "shim/report/witness.h"
#include "shim/report/workers.h"
#include "shim/stack/python.h"

// The first word of each key in `known`.
enum key { KEY_FINDING, KEY_SITE, KEY_LONG_WAIT };

static const struct options *settings;
static struct suppressions suppressions;
static struct tally tally;
static struct table known;
static atomic_bool finished;

static void after_fork(void)
{
    // A shell forks all day, and should not copy these pages each time.
    if (known.bytes)
        memset(&known, 0, sizeof known);
    for (size_t i = 0; tally.suppressed && i < suppressions.count; i++)
        suppressions.list[i].matches = 0;
    memset(&tally, 0, sizeof tally);
    tally.forked = true;
    finished = false;
    turn_after_fork();
    workers_after_fork();
    notice_after_fork();
    output_after_fork();
    if (output_has_json())
        json_start_run();
}

bool report_start(const struct options *options, char *error, size_t error_size)
{
    int saved_errno = errno;
    settings = options;
    witness_start();
    bool started =
        output_start(options, error, error_size) &&
        (!*options->suppressions || suppressions_load(&suppressions, options->suppressions, error, error_size));
    if (output_has_json())
        json_start_run();
    pthread_atfork(NULL, NULL, after_fork);
    errno = saved_errno;
    return started;
}

void report_cuda_used(void)
{
    witness_tell(WITNESS_CUDA);
}

__attribute__((noinline)) void umguard_on_report(const char *summary)
{
    // Keeps the call, and its argument, from being optimized away.
    __asm__ volatile("" : : "r"(summary) : "memory");
}

static enum severity severity_of(const struct finding *finding)
{
    if (finding->kind == FINDING_FREED_TOUCH)
        return SEVERITY_ERROR;
    if (!policy.reports)
        return SEVERITY_SILENT;
    if (policy.strict)
        return SEVERITY_ERROR;
    if (finding->kind == FINDING_REFUSED_CALL)
        return SEVERITY_WARNING;
    return finding_is_unspecified(finding) ? SEVERITY_SILENT : SEVERITY_ERROR;
}

static bool errors_fail_the_run(void)
{
    return policy.reports && settings->exitcode != 0;
}

static uint64_t site_id(const struct diagnosis *diagnosis)
{
    return frames_hash(hash_string(0, finding_kind_name(diagnosis->finding)), diagnosis->touch);
}

// Not inlined, so that its buffer is not on the stack while symbols are read.
__attribute__((noinline)) static const char *report_keep(const struct diagnosis *diagnosis)
{
    char storage[4096];
    struct text text = text_start(storage, sizeof storage);
    print_finding(&text, diagnosis, true);
    const char *kept = lasting_copy(text.bytes, text.length);
    text_end(&text);
    return kept;
}

// NULL when memory has run out.
static struct site *site_add(const struct diagnosis *diagnosis, enum severity severity, bool *added)
{
    uint64_t id = site_id(diagnosis);
    const uintptr_t key[] = {KEY_SITE, id};
    struct site *site = table_add(&known, key, sizeof key / sizeof *key, sizeof *site, added);
    if (*added) {
        site->id = id;
        site->kind = finding_kind_name(diagnosis->finding);
        site->severity = severity;
        site->location = frames_location(diagnosis->touch);
        site->report = severity == SEVERITY_ERROR ? report_keep(diagnosis) : NULL;
        tally_add_site(&tally, site);
    }
    return site;
}

// Not inlined, for the same reason.
__attribute__((noinline)) static void finding_show(const struct diagnosis *diagnosis, bool error)
{
    char storage[16384];
    struct text text = text_start(storage, sizeof storage);
    text.colour = output_has_colour();
    print_finding(&text, diagnosis, error);
    output_text(&text);
    text_end(&text);
    if (output_has_json())
        record_finding(diagnosis, site_id(diagnosis), error);

    const char *obstacle = python_obstacle();
    if (obstacle && (frames_lack_python(diagnosis->touch) || frames_lack_python(diagnosis->work) ||
                     frames_lack_python(diagnosis->allocation)))
        report_notice("stacks show the interpreter's frames, not Python's: %s", obstacle);
}

static void debugger_tell(const struct diagnosis *diagnosis)
{
    char storage[1024];
    struct text summary = text_start(storage, sizeof storage);
    diagnosis_summary(&summary, diagnosis);
    umguard_on_report(summary.bytes);
    text_end(&summary);
}

static void outcome_count(const struct site_outcome *outcome, enum severity severity)
{
    if (outcome->suppression) {
        outcome->suppression->matches++;
        tally.suppressed++;
        return;
    }
    if (outcome->site)
        outcome->site->count++;
    if (severity != SEVERITY_SILENT)
        ++*(severity == SEVERITY_ERROR ? &tally.errors : &tally.warnings);
    if (severity == SEVERITY_ERROR && errors_fail_the_run())
        witness_tell(WITNESS_ERROR);
}

// The slow path, for a finding with a stack that is new.
__attribute__((noinline)) static struct site_outcome outcome_decide(const struct finding *finding,
                                                                    enum severity severity)
{
    struct shield shield = turn_take();
    char storage[2048];
    struct text names = text_start(storage, sizeof storage);
    struct diagnosis diagnosis = diagnosis_make(finding, &names);
    struct site_outcome decided = {.suppression =
                                       severity == SEVERITY_SILENT ? NULL : matches_find(&suppressions, &diagnosis)};
    bool added = false;
    if (!decided.suppression)
        decided.site = site_add(&diagnosis, severity, &added);
    // Before the turn is given up, for a thread that is waiting for it to print the summary.
    outcome_count(&decided, severity);

    if (added && severity != SEVERITY_SILENT)
        finding_show(&diagnosis, severity == SEVERITY_ERROR);
    else if (!decided.suppression && !decided.site)
        report_lost_coverage("out of memory: findings at new sites are counted, but not reported");
    turn_give(&shield);

    if (added && severity == SEVERITY_ERROR)
        debugger_tell(&diagnosis);
    text_end(&names);
    return decided;
}

struct site *report_finding(const struct finding *finding)
{
    return report_finding_after(finding, NULL, NULL);
}

struct site *report_finding_after(const struct finding *finding, void (*complete)(void *), void *argument)
{
    enum severity severity = severity_of(finding);
    tally.unspecified += severity == SEVERITY_SILENT && policy.reports;
    if (severity == SEVERITY_SILENT && (settings->verbosity == 0 || finding->kind != FINDING_TOUCH))
        return NULL;

    // A repeat needs no symbols.
    int saved_errno = errno;
    const uintptr_t key[] = {KEY_FINDING, (uintptr_t)finding_kind_name(finding), (uintptr_t)finding->touch.stack};
    bool added = false;
    struct site *_Atomic *site = table_add(&known, key, sizeof key / sizeof *key, sizeof *site, &added);
    struct site_outcome outcome = {0};
    if (severity == SEVERITY_SILENT || matches_recall(&suppressions, finding, &outcome.suppression))
        outcome.site = site && !outcome.suppression ? *site : NULL;
    // A touch that is cured in silence is not worth a delay.
    if (!outcome.site && !outcome.suppression && severity != SEVERITY_SILENT)
        outcome = workers_await_caller(finding);
    if (outcome.site || outcome.suppression) {
        outcome_count(&outcome, severity);
    } else {
        if (complete && severity != SEVERITY_SILENT)
            workers_run_delay(complete, argument);
        outcome = outcome_decide(finding, severity);
        if (site && outcome.site)
            *site = outcome.site;
    }
    if (severity != SEVERITY_SILENT)
        workers_note_caller(finding, outcome);

    if (policy.aborts && severity == SEVERITY_ERROR && !outcome.suppression)
        abort();
    errno = saved_errno;
    return outcome.site;
}

void report_cure(struct site *site, uint64_t nanoseconds)
{
    workers_note_cure();
    if (!site)
        return;
    site->waited += nanoseconds;
    // A service may never come to the list at exit.
    if (site->cured++ == 0 && !policy.reports && settings->verbosity > 0)
        notice_first_cure(site, nanoseconds);
}

const char *umguard_next_report(void)
{
    for (struct site *site = tally.first; site && errors_fail_the_run(); site = site->next) {
        unsigned long count = site->count;
        if (site->report && atomic_exchange(&site->handed_out, count) != count)
            return site->report;
    }
    return NULL;
}

void report_long_wait(const struct finding *finding, enum sequel sequel)
{
    struct shield shield = turn_take();
    const uintptr_t key[] = {KEY_LONG_WAIT,
                             finding->work.name ? hash_string(0, finding->work.name) : (uintptr_t)finding->work.stack,
                             sequel};
    bool added = false;
    if (!table_add(&known, key, sizeof key / sizeof *key, 0, &added) || added) {
        char storage[2048];
        struct text names = text_start(storage, sizeof storage);
        struct diagnosis diagnosis = diagnosis_make(finding, &names);
        notice_long_wait(&diagnosis, settings->wait_limit, sequel);
        text_end(&names);
    }
    turn_give(&shield);
}

void report_incurable(const struct finding *finding)
{
    struct shield shield = turn_take();
    char storage[2048];
    struct text names = text_start(storage, sizeof storage);
    struct diagnosis diagnosis = diagnosis_make(finding, &names);
    // In sync mode, or under a suppression, nothing has yet said what the process is about to die of.
    const uintptr_t key[] = {KEY_SITE, site_id(&diagnosis)};
    const struct site *site = table_find(&known, key, sizeof key / sizeof *key);
    bool shown = site && site->severity != SEVERITY_SILENT;
    if (!shown)
        finding_show(&diagnosis, true);
    notice_incurable(&diagnosis);
    turn_give(&shield);

    if (!shown)
        debugger_tell(&diagnosis);
    text_end(&names);
    errno = shield.saved_errno;
}

bool report_had_errors(void)
{
    return tally.errors;
}

int report_finish(int status)
{
    // A process that never used CUDA leaves without a system call.
    bool has_news = stack_any_kept() || known.bytes || notice_lost_coverage();
    if (has_news && !atomic_exchange(&finished, true)) {
        struct shield shield = turn_take();
        tally_print(&tally, settings, &suppressions);
        turn_give(&shield);
    }
    if (tally.errors && errors_fail_the_run())
        witness_tell(WITNESS_ERROR);
    // The parent sees only the low byte, so exit(256) is a success too.
    bool hides_errors = (status & 0xff) == 0 && tally.errors && policy.reports;
    return hides_errors ? settings->exitcode : status;
}
