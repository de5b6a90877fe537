#include "shim/report/notice.h"

#include <stdatomic.h>

#include "shim/base/shield.h"
#include "shim/report/json.h"
#include "shim/report/output.h"
#include "shim/report/print.h"
#include "shim/report/report.h"
#include "shim/stack/match.h"
#include "shim/stack/names.h"

// More than the library has formats. They are not kept in a table, which needs memory: some say that it ran out.
enum { FORMAT_SLOTS = 128 };

static const char *_Atomic formats_used[FORMAT_SLOTS];
static atomic_bool coverage_lost;

bool notice_lost_coverage(void)
{
    return coverage_lost;
}

void notice_after_fork(void)
{
    for (size_t i = 0; i < FORMAT_SLOTS && formats_used[i]; i++)
        formats_used[i] = NULL;
    coverage_lost = false;
}

static bool is_first_use(const char *format)
{
    for (size_t i = 0; i < FORMAT_SLOTS; i++) {
        const char *used = formats_used[i];
        if (!used && atomic_compare_exchange_strong(&formats_used[i], &used, format))
            return true;
        if (used == format)
            return false;
    }
    return true;
}

// Not inlined, so that its buffer and those of the text's writer are never on a small stack together.
__attribute__((noinline)) static void notice_record(const char *message, bool lost_coverage)
{
    char storage[256];
    struct text json = text_start(storage, sizeof storage);
    json_record_start(&json, "notice");
    json_text(&json, "message", message);
    json_bool(&json, "lost_coverage", lost_coverage);
    json_record_end(&json);
}

// Sends a line whose message follows its prefix at `start`, and ends its text.
static void notice_send(struct text *line, size_t start, bool lost_coverage)
{
    text_end_line(line, 0);
    output_text(line);
    line->bytes[line->length - 1] = '\0';
    if (output_has_json())
        notice_record(line->bytes + start, lost_coverage);
    text_end(line);
}

__attribute__((format(printf, 2, 0))) static void warn_list(bool lost_coverage, const char *format, va_list arguments)
{
    struct shield shield = shield_raise();
    char storage[384];
    struct text line = text_start(storage, sizeof storage);
    text_warning_prefix(&line);
    size_t start = line.length;
    text_print_list(&line, format, arguments);
    notice_send(&line, start, lost_coverage);
    shield_lower(&shield);
}

void report_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (is_first_use(format))
        warn_list(false, format, arguments);
    va_end(arguments);
}

void report_lost_coverage(const char *format, ...)
{
    coverage_lost = true;
    va_list arguments;
    va_start(arguments, format);
    if (is_first_use(format))
        warn_list(true, format, arguments);
    va_end(arguments);
}

__attribute__((format(printf, 1, 2))) static void warn_unchecked(const char *format, ...)
{
    coverage_lost = true;
    va_list arguments;
    va_start(arguments, format);
    warn_list(true, format, arguments);
    va_end(arguments);
}

void report_unknown_entry(const char *label)
{
    warn_unchecked("the program calls %s, which this umguard does not know: the call is passed through unchecked",
                   label);
}

void notice_first_cure(const struct site *site, uint64_t nanoseconds)
{
    struct shield shield = shield_raise();
    char storage[512];
    struct text line = text_start(storage, sizeof storage);
    text_prefix(&line);
    size_t start = line.length;
    text_print(&line, "first cure of ");
    site_print(&line, site);
    text_print(&line, ", after %lu.%03lu ms", nanoseconds / 1000000, nanoseconds / 1000 % 1000);
    notice_send(&line, start, false);
    shield_lower(&shield);
}

static void pin_advice_print(struct text *line, const struct diagnosis *diagnosis)
{
    const struct frame *made = frames_location(diagnosis->allocation);
    if (diagnosis->finding->allocation.pinned) {
        text_print(line, "leave pinned memory unguarded, with watch=managed");
        return;
    }
    if (diagnosis->variable) {
        text_print(line, "move ");
        name_print(line, diagnosis->variable);
        text_print(line, " to memory from cudaHostAlloc(), since pin=GLOB cannot move a variable");
        return;
    }
    text_print(line, "serve that memory unguarded with pin=GLOB, which matches the allocation's stack");
    if (made && (made->file || made->module)) {
        text_print(line, " (here, pin='");
        frames_print_glob(line, diagnosis->allocation);
        text_print(line, "')");
    }
}

void notice_long_wait(const struct diagnosis *diagnosis, double seconds, enum sequel sequel)
{
    char storage[2048];
    struct text line = text_start(storage, sizeof storage);
    unsigned long milliseconds = (unsigned long)(seconds * 1000 + 0.5);
    text_warning_prefix(&line);
    size_t start = line.length;
    text_print(&line, "the touch at ");
    frame_print_place(&line, frames_location(diagnosis->touch));
    text_print(&line, " has waited %lu", milliseconds / 1000);
    if (milliseconds % 1000) {
        text_print(&line, ".%03lu", milliseconds % 1000);
        while (line.bytes[line.length - 1] == '0')
            line.length--;
    }
    text_print(&line, " s (wait_limit) for ");
    print_work_name(&line, diagnosis);
    if (diagnosis->finding->work.or_later)
        text_print(&line, ", or for work queued after it");
    text_print(&line, "; %s. If that work is waiting for the host, ",
               sequel == SEQUEL_GOING_ON ? "going on without the sync" : "still waiting");
    pin_advice_print(&line, diagnosis);
    text_print(&line, ".");
    notice_send(&line, start, false);
}

static const char *obstacle(const struct finding *finding)
{
    switch (finding->touch.place) {
    case PLACE_CALLBACK:
        return "the touch is in a stream callback, which may not call CUDA";
    case PLACE_GRAPH_HOST_NODE:
        return "the touch is in a graph's host node, a callback that may not call CUDA";
    case PLACE_DRIVER:
        return "the touch is inside the driver, where a sync could deadlock";
    case PLACE_PROGRAM:
        break;
    }
    return finding->reason == REASON_DRIVER_FAULT ? "the driver keeps the memory closed even after a sync"
                                                  : "a sync now would spoil a stream capture that is under way";
}

void notice_incurable(const struct diagnosis *diagnosis)
{
    char storage[2048];
    struct text line = text_start(storage, sizeof storage);
    text_prefix(&line);
    size_t start = line.length;
    text_print(&line, "cannot wait for the GPU at ");
    frame_print_location(&line, frames_location(diagnosis->touch));
    text_print(&line, ": %s. The program now gets the fault, as it would without umguard.",
               obstacle(diagnosis->finding));
    notice_send(&line, start, false);
}
