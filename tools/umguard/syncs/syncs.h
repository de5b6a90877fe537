// The parts of `umguard syncs`.
//
// Taking a sync out changes only what the host knows to be complete, never the order that streams and events give. So
// each dependence in a run, such as a touch after a launch, is met by any one of a fixed set of sites: a clause. Sites
// that meet every clause are enough for the whole run, and so is any larger set, which is why runs merge by union.
//
//   replay.c   what each entry of a journal depends on
//   order.c    the order of the streams' operations
//   needs.c    which syncs have completed what: a dependence becomes a clause
//   choice.c   the sites that stay
//   table.c    the verdicts as text, and merged
#pragma once

#include <stdio.h>

#include "tools/umguard/common/journals.h"
#include "tools/umguard/report/scan.h"

enum cause {
    CAUSE_MANAGED,
    CAUSE_PINNED,
    CAUSE_PINNED_KERNEL,
    CAUSE_ORDER,
    CAUSE_FREE,
    CAUSE_QUERY,
    CAUSE_EXIT,
    CAUSE_CALLBACK,
    CAUSE_THREAD,
    CAUSE_OTHERS_WORK,
    CAUSE_SHARED,
    CAUSE_SIGNAL,
    CAUSE_UNWATCHED_WORK,
    CAUSE_UNWATCHED_BUFFER,
    CAUSE_FAILED,
    CAUSE_UNKNOWN,
    CAUSE_RACE,
    CAUSE_LOST_COVERAGE,
    CAUSE_EAGER,
    CAUSE_ENGINE,
    CAUSE_STREAMS,
    CAUSE_GAP,
};

// A stack that syncs, in any process of the run.
struct sync_site {
    size_t index;
    json_t *stack;    // the first that was seen
    const char *kind; // "device", "stream" or "event"
    json_int_t count, nanoseconds;
    bool before_clock;
    bool forced; // some clause has no other site, and names no stream
    bool kept;
    struct clause **clauses; // that name it
    size_t clause_count;
};

// The sites that end in one line of source. To delete the line is to take them all out.
struct sync_line {
    struct sync_site **sites; // the first to be reached comes first
    size_t site_count;
    json_int_t count;
    bool direct; // it is no library's call
};

// The texts are stacks, as in a journal, and may be NULL.
struct dependence {
    enum cause cause;
    const char *access, *work;
    uint64_t stream; // an id, if a sync of that stream alone would meet it
    bool legacy;
};

struct clause {
    size_t index; // the earliest has 0
    size_t kept;  // how many of its sites stay
    enum cause cause;
    const char *access, *work; // places
    uint64_t stream;
    bool legacy;
};

struct choice {
    json_t *stacks;  // by their texts
    json_t *indices; // of lines by place, of sites by their callers too, and of clauses by their sites
    struct sync_line *lines;
    struct sync_site **sites;
    struct clause **clauses;
    size_t line_count, site_count, clause_count;
};

struct choice choice_start(void);
struct sync_site *choice_site(struct choice *choice, const char *stack);

// One of the sites must stay. Sorts them.
void choice_require(struct choice *choice, struct sync_site **sites, size_t count, const struct dependence *dependence);

void choice_force(struct choice *choice, struct sync_site *site, struct dependence dependence);

// Returns the verdicts, as docs/syncs.md defines them, and frees the rest.
json_t *choice_finish(struct choice *choice);

// Reads and removes the folder's journals.
json_t *syncs_replay(const char *folder);

// True of any verdict but "removable", including one that only a later umguard knows. False of NULL.
bool syncs_stays(const char *verdict);

// Adds one run's verdicts to an object that holds them by place. The members of each have been checked.
void syncs_merge(json_t *merged, const struct value *sites);

// Makes every verdict `needed`.
void syncs_distrust(json_t *merged, const char *why);

// `verdicts` is an array, or the result of syncs_merge.
void syncs_print(FILE *to, json_t *verdicts, size_t runs);

// For an array of `count` elements that only ever grows by one: makes room for the next.
void *syncs_grow(void *array, size_t count, size_t size);
#define APPEND(array, count) ((array) = syncs_grow(array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++])
