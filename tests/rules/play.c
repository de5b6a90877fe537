#include "play.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void parse_heading(struct logged_step *step, char *line)
{
    char *text;
    *step = (struct logged_step){.number = (int)strtol(line, &text, 10), .verdict = "", .output = ""};
    step->text = text + 1;
    step->inside = strncmp(step->text, "inside ", strlen("inside ")) == 0;
    char *arrow = strstr(text, " -> ");
    if (arrow) {
        *arrow = '\0';
        step->verdict = arrow + strlen(" -> ");
    }
}

// What comes before the first step belongs to a step "start". A callback can run while another step waits, and what
// follows its return is that step's again.
static void parse_log(struct log *log)
{
    log->steps = calloc(count_of(log->outcome.err, "> ") + 1, sizeof *log->steps);
    log->names = calloc(count_of(log->outcome.err, "# ") + 1, sizeof *log->names);
    struct logged_step *step = &log->steps[log->count++], *outside = step;
    *step = (struct logged_step){.number = -1, .text = "start", .verdict = "", .output = ""};
    char *rest;
    char *text = (char *)format("%s", log->outcome.err);
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (strncmp(line, "> ", 2) == 0) {
            step = &log->steps[log->count++];
            parse_heading(step, line + 2);
            if (strcmp(step->text, "returns") == 0)
                step = outside;
            else if (!step->inside)
                outside = step;
        } else if (strncmp(line, "# ", 2) == 0) {
            log->names[log->name_count++] = line + 2;
        } else if (strncmp(line, "= ", 2) == 0) {
            step->result = line + 2;
        } else {
            step->output = format("%s%s\n", step->output, line);
        }
    }
    log->ended_in = step;
}

struct log play_run(const struct play *play)
{
    const char *player = format("tests/rules/%s", play->player ? play->player : "player");
    struct log log = {.outcome = process_run(&(struct process){.argv = ARGS(build_path(player), play->trace),
                                                               .device = play->device,
                                                               .options = play->options,
                                                               .env = play->env})};
    parse_log(&log);

    const char *settings = "";
    for (const char *const *setting = play->env; setting && *setting; setting++)
        settings = format("%s%s ", settings, *setting);
    if (strcmp(play->device, "gpu") != 0)
        settings = format("%sLD_LIBRARY_PATH=build/tools/sim UMGUARD_SIM_DEVICE=%s ", settings, play->device);
    if (play->options)
        settings = format("%sLD_PRELOAD=build/libumguard.so UMGUARD_OPTIONS=%s ", settings, play->options);
    log.description = format("%sbuild/%s '%s'\nended with status %d, signal %d, after:\n%s", settings, player,
                             play->trace, log.outcome.status, log.outcome.signal, log.outcome.err);
    return log;
}

const struct logged_step *log_last(const struct log *log)
{
    return &log->steps[log->count - 1];
}

bool log_finished(const struct log *log)
{
    for (size_t i = 0; i < log->count; i++)
        if (strcmp(log->steps[i].text, "end") == 0)
            return log->outcome.signal == 0;
    return false;
}

const char *log_values(const struct log *log)
{
    const char *values = "";
    for (long index = 0, more = true; more; index++) {
        more = false;
        for (const struct logged_step *step = log->steps; step <= log_last(log); step++) {
            long own = step->result ? strtol(step->verdict, NULL, 10) : -1;
            more |= own > index;
            if (own == index)
                values = format("%s %ld=%s", values, index, step->result);
        }
    }
    return values;
}

int device_signal(const char *device)
{
    return strcmp(device, "kepler") == 0 ? SIGBUS : SIGSEGV;
}

struct log play_seeded(struct play play, unsigned long seed, bool verbose, const char **evidence)
{
    play.env = ARGS(format("UMGUARD_SIM_SEED=%lu", seed));
    struct log log = play_run(&play);
    if (verbose)
        fprintf(stderr, "%s\n", log.description);
    *evidence = format("%s%s\n", *evidence, log.description);
    return log;
}
