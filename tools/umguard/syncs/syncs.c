#include "tools/umguard/syncs/syncs.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "shim/base/policy.h"
#include "shim/report/path_pattern.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/flags.h"
#include "tools/umguard/common/guarded.h"
#include "tools/umguard/common/hash.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/report/merge.h"

static void print_help(void)
{
    puts("Usage: umguard syncs [--json=PATH] [FLAG...] [--] PROGRAM [ARGUMENT...]\n"
         "Runs PROGRAM under the guard, and lists on stderr each line that syncs a device, a stream or an event, as\n"
         "needed or removable. The removable ones can all be taken out at once, for the paths that this run took.\n"
         "The options of 'umguard run' apply too, but for --watch, --eager, --gate=native and the modes that only "
         "cure.\n\n"
         "  --json=PATH\n"
         "      Also append the verdicts here, for 'umguard report' to merge. A PATH of - is stdout.");
}

static void choose_options(void)
{
    struct options options = flags_options();
    if (options.eager || options.gate == GATE_NATIVE)
        command_misused("syncs", "syncs cannot be examined with %s, which hides the touches after a sync",
                        options.eager ? "eager=1" : "gate=native");
    if (!policy_of(&options).reports)
        command_misused("syncs", "syncs cannot be examined with mode=sync or mode=share, which keep no stacks");
    flags_add_option("syncs", "watch", "all");

    // Portable code adds syncs on a limited device, which would make those that it needs here look removable.
    char *all = command_format("present=real:%s", getenv("UMGUARD_OPTIONS"));
    environment_set("UMGUARD_OPTIONS", all);
    free(all);
}

// Before the run, so that a bad path does not cost one.
static int open_json(const char *path)
{
    static struct path_pattern pattern;
    char error[256];
    if (!path_pattern_start(&pattern, "--json", path, error, sizeof error))
        command_misused("syncs", "%s", error);
    int file = strcmp(path, "-") == 0 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                      : open(pattern.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        err(STATUS_BAD_INPUT, "cannot write %s", path);
    return file;
}

// One record in one write: a part of a run's verdicts would make a merge too bold, and ranks may share the file.
static bool write_json(int file, const char *program, bool failed, json_t *verdicts)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    char *run = command_format("syncs-%lx-%x-%lx", hash_text(host), (unsigned)getpid(), system_now());
    json_t *record = command_need_memory(
        json_pack("{si ss ss si so so sI sb sO}", "version", MERGE_FORMAT_VERSION, "type", "syncs", "run", run, "pid",
                  getpid(), "host", printable_to_json(host), "program", printable_to_json(program), "time",
                  (json_int_t)time(NULL), "failed", failed, "sites", verdicts));
    char *text = command_need_memory(json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII));
    size_t size = strlen(text) + 1;
    text[size - 1] = '\n';
    size_t done = 0;
    for (ssize_t more; done < size && (more = write(file, text + done, size - done)) > 0;)
        done += (size_t)more;
    free(text);
    json_decref(record);
    free(run);
    return done == size && close(file) == 0;
}

static int examine(char **program, const char *json_path)
{
    int json = json_path ? open_json(json_path) : -1;
    char *folder = journals_make_folder(SYNCS_FOLDER_VARIABLE);
    struct ending ending = guarded_run(program, false, NULL);
    json_t *verdicts = syncs_replay(folder);
    free(folder);
    if (ending.started)
        syncs_print(stderr, verdicts, 1);
    bool failed = ending.signal || ending.status;
    if (ending.started && failed && json_array_size(verdicts))
        warnx("'%s' failed, so it may have stopped short of what its last syncs are for", program[0]);
    if (ending.started && json_path && !write_json(json, program[0], failed, verdicts)) {
        warn("cannot write %s", json_path);
        ending.status = ending.status ? ending.status : STATUS_BAD_INPUT;
    }
    json_decref(verdicts);
    return program_end_likewise(ending);
}

int syncs_main(int argc, char **argv)
{
    (void)argc;
    static const char flag[] = "--json=";
    const char *json_path = NULL;
    char **rest = argv + 1;
    while (*rest && **rest == '-' && strcmp(*rest, "--") != 0) {
        if (command_is_help(*rest)) {
            print_help();
            return 0;
        }
        // As a separate word, a forgotten PATH would make the program the file to write to.
        if (strcmp(*rest, "--json") == 0 || strcmp(*rest, flag) == 0)
            command_misused("syncs", "--json needs a value, as in --json=PATH");
        if (strncmp(*rest, flag, strlen(flag)) == 0)
            json_path = *rest++ + strlen(flag);
        else
            rest = flags_take("syncs", rest);
    }
    if (*rest && **rest == '-')
        rest++;
    if (!*rest)
        command_misused("syncs", "name a program to run");
    choose_options();
    return examine(rest, json_path);
}
