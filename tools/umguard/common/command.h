// The subcommands, and what they share. The command has one thread and no signal handlers. A failure that ends it is
// reported where it is found, with err(3).
#pragma once

#include <stdbool.h>

enum {
    STATUS_FAILED = 1,       // the self-test did not pass
    STATUS_BAD_INPUT = 2,    // a command line, option or file that cannot be used
    STATUS_UNGUARDED = 125,  // umguard could not do its part for the program
    STATUS_CANNOT_RUN = 126, // these two as in the shell
    STATUS_NOT_FOUND = 127,
};

// Each takes its own name in argv[0] and returns the exit status.
int run_main(int argc, char **argv);
int simulate_main(int argc, char **argv);
int profile_main(int argc, char **argv);
int syncs_main(int argc, char **argv);
int report_main(int argc, char **argv);
int info_main(int argc, char **argv);
int jupyter_main(int argc, char **argv);
int kernel_main(int argc, char **argv);
int specimen_main(int argc, char **argv);

// Whether `argument`, which may be NULL, is --help or -h.
bool command_is_help(const char *argument);

// Ends the command with STATUS_BAD_INPUT, pointing to the subcommand's help.
_Noreturn void command_misused(const char *subcommand, const char *format, ...) __attribute__((format(printf, 2, 3)));

// Turns a failure of getopt_long, called with an option string that starts with ':' or "+:", into command_misused.
_Noreturn void command_bad_flag(char **argv, int getopt_result);

// Returns its argument, and ends the command if that is NULL.
void *command_need_memory(void *allocated) __attribute__((returns_nonnull));

// The caller frees the result.
char *command_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
