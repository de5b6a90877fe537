#include <dirent.h>
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/report/format.h"
#include "tools/umguard/report/uri.h"
#include "tools/umguard/syncs/syncs.h"

static void format_patch(const struct format_input *input)
{
    if (!json_object_size(input->merge->sync_runs))
        errx(STATUS_BAD_INPUT, "--format=patch needs the files of 'umguard syncs --json', and these have no verdicts");
    if (input->merge->syncs_failed)
        errx(STATUS_BAD_INPUT, "no patch is written for a run that failed; leave its file out");
    syncs_patch(stdout, input->merge->syncs, input->source_root);
}

static const struct format {
    const char *name;
    void (*print)(const struct format_input *input);
    const char *source_root; // the default; NULL for the top of the git checkout
} formats[] = {{"text", format_text, NULL},
               {"sarif", format_sarif, "."},
               {"github", format_github, NULL},
               {"suppressions", format_suppressions, NULL},
               {"patch", format_patch, NULL}};

static void print_help(void)
{
    puts(
        "Usage: umguard report [--format=FORMAT] [--source-root=FOLDER] FILE...\n"
        "Merges by site the files that json_path or 'umguard syncs --json' wrote, in any number of runs or ranks.\n"
        "A FILE of - is stdin, and a folder stands for its .json and .jsonl files.\n\n"
        "  --format=text|sarif|github|suppressions|patch (default text)\n"
        "      Text for people, SARIF 2.1.0 for code scanning, annotations for GitHub Actions, a file of suppressions\n"
        "      that hides these sites, or a diff that deletes the syncs which every run could do without.\n"
        "  --source-root=FOLDER\n"
        "      Files under this folder are named by relative paths. The default is the working directory for SARIF,\n"
        "      and the top of its git checkout for annotations and the diff.");
}

static const struct format *find_format(const char *name)
{
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (strcasecmp(name, formats[i].name) == 0)
            return &formats[i];
    command_misused("report", "unknown format '%s'; the choices are text, sarif, github, suppressions and patch", name);
}

static int is_report_file(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, FNM_CASEFOLD | FNM_PERIOD) == 0 ||
           fnmatch("*.jsonl", entry->d_name, FNM_CASEFOLD | FNM_PERIOD) == 0;
}

// A clean run leaves no file, so a shell pattern would match nothing; a folder serves either way.
static void read_file_or_folder(struct merge *merge, const char *path)
{
    struct dirent **entries = NULL;
    int count = strcmp(path, "-") == 0 ? -1 : scandir(path, &entries, is_report_file, versionsort);
    if (count < 0)
        merge_read(merge, path);
    if (count == 0)
        warnx("%s holds no .json or .jsonl file", path);
    for (int i = 0; i < count; i++) {
        char *file = command_format("%s/%s", path, entries[i]->d_name);
        merge_read(merge, file);
        free(file);
        free(entries[i]);
    }
    free(entries);
}

int report_main(int argc, char **argv)
{
    static const struct option flags[] = {{"format", required_argument, NULL, 'f'},
                                          {"source-root", required_argument, NULL, 'r'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    const struct format *format = &formats[0];
    const char *source_root = NULL;
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'f':
            format = find_format(optarg);
            break;
        case 'r':
            source_root = optarg;
            break;
        case 'h':
            print_help();
            return 0;
        default:
            command_bad_flag(argv, flag);
        }
    }
    if (optind == argc)
        command_misused("report", "name the files that json_path wrote");

    struct merge merge;
    merge_start(&merge);
    for (int i = optind; i < argc; i++)
        read_file_or_folder(&merge, argv[i]);
    merge_finish(&merge);
    char *root = uri_source_root(source_root ? source_root : format->source_root);
    format->print(&(struct format_input){.merge = &merge, .source_root = root});
    free(root);
    merge_free(&merge);
    return 0;
}
