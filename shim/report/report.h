// Tells the user what the guard found, and owns the sites, suppressions and counts of this process. They are lock-free;
// turn.h keeps reports from overlapping. Never call these functions with the guard's lock held.
//
// After report_start, every function here may run in a signal handler, on any thread, given 256 KiB of stack
// (report_notice, report_lost_coverage and report_unknown_entry need 3 KiB). None calls malloc or stdio, each wait for
// another thread has a time limit, and errno is preserved. A forked child starts with no findings.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/base/policy.h"
#include "shim/report/finding.h"

// Runs at load: reads the suppressions and checks the paths' patterns. Leaves no file open or created. On failure
// `error` names the cause. `options` must outlive the process.
bool report_start(const struct options *options, char *error, size_t error_size);

// The record of one place in the program; lives until the process ends.
struct site;

// Whether the mode and `strict` make it an error. Unlike the rest, this may be called with the guard's lock held.
bool report_is_error(const struct finding *finding);

// Counts the finding, and prints it if it is the first at its site and the mode, `strict` and the suppressions say
// so. In abort mode an error does not return. The modes that only cure print only FINDING_FREED_TOUCH. May return NULL.
struct site *report_finding(const struct finding *finding);

// The same, but if the finding may be printed, it first calls `complete`, which may add details to the finding.
struct site *report_finding_after(const struct finding *finding, void (*complete)(void *), void *argument);

// Adds a finished wait to a site, for the table that verbosity=1 prints; in sync mode that also logs the site's first.
// `site` may be NULL.
void report_cure(struct site *site, uint64_t nanoseconds);

// What the guard does once a wait has passed `wait_limit`.
enum sequel { SEQUEL_WAITING, SEQUEL_GOING_ON };

// In every mode, once for each kernel. Names the work and the cure, `pin=GLOB`.
void report_long_wait(const struct finding *finding, enum sequel sequel);

// In every mode, before the process dies of this touch: explains why the guard could not wait (see touch.place;
// with PLACE_PROGRAM, a stream capture is in the way, or with REASON_DRIVER_FAULT, syncing did not help).
void report_incurable(const struct finding *finding);

// A warning of one line, in every mode, once for each `format`, which takes %s, %d, %u, %zu and %p.
void report_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

// A notice that also makes the summary say that some touches went unchecked.
void report_lost_coverage(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Lost coverage for an entry point that umguard does not know. Prints on every call: call it once for each.
void report_unknown_entry(const char *label);

// Whether this process has counted an error so far.
bool report_had_errors(void);

// Prints the counts, once, and returns the status that the process should exit with instead of `status`.
int report_finish(int status);

// Exported for debuggers to break on. Called after each error is printed, with the text of its SUMMARY line.
__attribute__((visibility("default"))) void umguard_on_report(const char *summary);

// The report of a site that has had errors since it was last returned, or NULL. Errors that would not change the exit
// status do not count.
const char *report_next(void);
