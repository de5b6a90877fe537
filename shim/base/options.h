// The settings in UMGUARD_OPTIONS. Parsing allocates nothing and keeps no state; the result is never changed after
// load, so any thread or signal handler may read it.
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

enum mode { MODE_REPORT, MODE_SYNC, MODE_ABORT, MODE_SHARE };
enum watch { WATCH_AUTO, WATCH_MANAGED, WATCH_PINNED, WATCH_ALL };
enum gate_kind {
    GATE_AUTO,
    GATE_NATIVE,
    GATE_KEYS,
    GATE_PINNED,
    GATE_NONE, // no option: nothing can close the pages, so only hooked calls are checked
};
enum present { PRESENT_LIMITED, PRESENT_REAL, PRESENT_FULL, PRESENT_AUTO };

struct options {
    enum mode mode;
    enum watch watch;
    enum gate_kind gate;
    enum present present;
    int exitcode;
    int verbosity;
    double wait_limit; // seconds
    double budget;     // percent
    bool strict;
    bool eager;
    bool kernels;
    bool help;
    // Empty when not given.
    char log_path[PATH_MAX];
    char json_path[PATH_MAX];
    char suppressions[PATH_MAX];
    char pin[PATH_MAX];
    char sanitizer_path[PATH_MAX];
};

#define OPTIONS_BLANKS " \t\r\n"
#define OPTIONS_SEPARATORS ":," OPTIONS_BLANKS

// The longest UMGUARD_OPTIONS, in bytes.
enum { OPTIONS_MAX_TEXT = 32768 };

enum option_type {
    OPTION_KEYWORD, // an enum
    OPTION_SWITCH,  // a bool; the name alone turns it on
    OPTION_INTEGER, // an int from 0 to `maximum`
    OPTION_SECONDS, // a double above 0, up to `maximum`
    OPTION_PERCENT, // a double from 0 to `maximum`, or INFINITY for "off"
    OPTION_TEXT,    // a char[PATH_MAX]
};

// One option. The parser, the help text and the flags of `umguard run` all come from these rows.
struct option_row {
    const char *name;
    const char *value;   // as help shows it: "N", "PATH", or the keywords in the enum's order, split by '|'
    const char *initial; // the default, as a user would write it
    enum option_type type;
    int maximum;
    size_t offset; // in struct options
    const char *help;
};

// Ends in a row with no name.
extern const struct option_row option_rows[];

// Fills `options` with the defaults, then applies `text`, which may be NULL. On failure `error` names the option and
// its valid choices.
bool options_parse(struct options *options, const char *text, char *error, size_t error_size);

// Writes the table of options, with their defaults, to a file descriptor.
void options_print_help(int file);
