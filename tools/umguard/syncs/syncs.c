#include "tools/umguard/syncs/syncs.h"

#include <err.h>
#include <errno.h>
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
#include "tools/umguard/report/uri.h"

// As the flags give them; each may be NULL.
struct outputs {
    const char *json, *patch, *source_root;
};

struct examination {
    json_t *verdicts;
    bool whole; // all of the run was recorded
};

static void print_help(void)
{
    puts("Usage: umguard syncs [--json=PATH] [--patch[=PATH]] [FLAG...] [--] PROGRAM [ARGUMENT...]\n"
         "Runs PROGRAM under the guard, and lists on stderr each line that syncs a device, a stream or an event, as\n"
         "needed, removable or cannot tell, with the time for which it left the GPU idle. The removable ones can all "
         "be\n"
         "taken out at once, for the paths that this run took.\n"
         "The options of 'umguard run' apply too, but for --watch, --eager, --gate=native and the modes that only "
         "cure.\n\n"
         "  --json=PATH\n"
         "      Also append the verdicts here, for 'umguard report' to merge. A PATH of - is stdout.\n"
         "  --patch[=PATH]\n"
         "      Write a diff that deletes the removable lines which are nothing but a sync, to stdout or to PATH.\n"
         "  --source-root=FOLDER (default: the top of this git checkout, or else .)\n"
         "      The folder in which that diff is to be applied.");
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

// The command lets go of its own stdout when the program starts.
static int copy_stdout(void)
{
    return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

// Before the run, so that a bad path does not cost one.
static int open_json(const char *path)
{
    static struct path_pattern pattern;
    char error[256];
    if (!path_pattern_start(&pattern, "--json", path, error, sizeof error))
        command_misused("syncs", "%s", error);
    int file =
        strcmp(path, "-") == 0 ? copy_stdout() : open(pattern.path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0)
        err(STATUS_BAD_INPUT, "cannot write %s", path);
    return file;
}

// One record in one write: a part of a run's verdicts would make a merge too bold, and ranks may share the file.
static bool write_json(int file, const char *program, bool failed, struct examination found)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    char *run = command_format("syncs-%lx-%x-%lx", hash_text(host), (unsigned)getpid(), system_now());
    char *name = printable_copy(program);
    json_t *record = command_need_memory(
        json_pack("{si ss ss si so so sI sb sb sO}", "version", MERGE_FORMAT_VERSION, "type", "syncs", "run", run,
                  "pid", getpid(), "host", printable_to_json(host), "program", json_string(name), "time",
                  (json_int_t)time(NULL), "failed", failed, "incomplete", !found.whole, "sites", found.verdicts));
    char *text = command_need_memory(json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII));
    size_t size = strlen(text) + 1;
    text[size - 1] = '\n';
    size_t done = 0;
    for (ssize_t more; done < size && (more = write(file, text + done, size - done)) > 0;)
        done += (size_t)more;
    free(text);
    json_decref(record);
    free(name);
    free(run);
    return done == size && close(file) == 0;
}

// An earlier patch is not lost to a run that fails, so the file is emptied only afterwards.
static FILE *open_patch(const char *path)
{
    FILE *file = strcmp(path, "-") == 0 ? fdopen(copy_stdout(), "w") : fopen(path, "ae");
    if (!file)
        err(STATUS_BAD_INPUT, "cannot write %s", path);
    return file;
}

static bool write_patch(FILE *file, const char *path, json_t *verdicts, const char *root)
{
    if (strcmp(path, "-") != 0 && ftruncate(fileno(file), 0) != 0 && errno != EINVAL)
        return false;
    syncs_patch(file, verdicts, root);
    return !ferror(file) && fclose(file) == 0;
}

static void check_written(bool written, const char *path, struct ending *ending)
{
    if (written)
        return;
    warn("cannot write %s", path);
    ending->status = ending->status ? ending->status : STATUS_BAD_INPUT;
}

static struct examination examine_journals(const char *folder, time_t started)
{
    struct choice choice = choice_start();
    bool whole = syncs_replay(folder, &choice);
    choice_make(&choice);
    syncs_estimate_idle_time(folder, &choice);
    json_t *verdicts = syncs_verdicts(&choice, started);
    choice_free(&choice);
    return (struct examination){verdicts, whole};
}

static int examine(char **program, const struct outputs *outputs)
{
    int json = outputs->json ? open_json(outputs->json) : -1;
    FILE *patch = outputs->patch ? open_patch(outputs->patch) : NULL;
    char *root = patch ? uri_source_root(outputs->source_root) : NULL;
    char *folder = journals_make_folder(SYNCS_FOLDER_VARIABLE);
    time_t started = time(NULL);
    struct ending ending = guarded_run(program, false, NULL);
    struct examination found = examine_journals(folder, started);
    journals_remove(folder);
    free(folder);
    if (ending.started) {
        bool failed = ending.signal || ending.status;
        if (found.whole || json_array_size(found.verdicts))
            syncs_print(stderr, found.verdicts, 1);
        if (failed && json_array_size(found.verdicts))
            printable_warn("'%s' failed, so it may have stopped short of what its last syncs are for", program[0]);
        if (outputs->json)
            check_written(write_json(json, program[0], failed, found), outputs->json, &ending);
        if (patch && failed)
            warnx("no patch is written for a run that failed");
        else if (patch)
            check_written(write_patch(patch, outputs->patch, found.verdicts, root), outputs->patch, &ending);
    }
    free(root);
    json_decref(found.verdicts);
    return program_end_likewise(ending);
}

// Takes a flag of the form NAME=VALUE. As a separate word, a forgotten value would make the program the file to write
// to.
static bool take_flag(const char *argument, const char *name, const char **value)
{
    size_t length = strlen(name);
    if (strncmp(argument, name, length) != 0 || (argument[length] && argument[length] != '='))
        return false;
    if (!argument[length] || !argument[length + 1])
        command_misused("syncs", "%s needs a value, as in %s=PATH", name, name);
    *value = argument + length + 1;
    return true;
}

int syncs_main(int argc, char **argv)
{
    (void)argc;
    struct outputs outputs = {0};
    char **rest = argv + 1;
    while (*rest && **rest == '-' && strcmp(*rest, "--") != 0) {
        if (command_is_help(*rest)) {
            print_help();
            return 0;
        }
        const char *flag = strcmp(*rest, "--patch") == 0 ? "--patch=-" : *rest;
        if (take_flag(flag, "--json", &outputs.json) || take_flag(flag, "--patch", &outputs.patch) ||
            take_flag(flag, "--source-root", &outputs.source_root))
            rest++;
        else
            rest = flags_take("syncs", rest);
    }
    if (*rest && **rest == '-')
        rest++;
    if (!*rest)
        command_misused("syncs", "name a program to run");
    choose_options();
    return examine(rest, &outputs);
}
