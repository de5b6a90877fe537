#include <dlfcn.h>
#include <err.h>
#include <getopt.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shim/gate/choice.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/info/platform.h"
#include "tools/umguard/info/recommendation.h"
#include "tools/umguard/info/self_test.h"
#include "tools/umguard/info/survey.h"

enum { INFO_FORMAT_VERSION = 1, DEFAULT_TIME_LIMIT = 60, MOST_TIME_LIMIT = 86400 };

struct words {
    const char *key; // in JSON
    const char *text;
};

static const struct words platforms[] = {
    [PLATFORM_LINUX] = {"linux", "Linux, neither WSL2 nor Jetson"},
    [PLATFORM_WSL2] = {"wsl2", "WSL2"},
    [PLATFORM_JETSON] = {"jetson", "Jetson"},
};

static const struct words levels[] = {
    [LEVEL_NONE] = {"none", "none. This device has no managed memory."},
    [LEVEL_LIMITED] = {"limited", "limited. A host touch of managed memory while the GPU is active crashes."},
    [LEVEL_FULL] = {"full",
                    "full. The host may touch managed memory while the GPU is active, so a missing sync hides."},
    [LEVEL_HMM] = {"hmm",
                   "full with HMM. Host and GPU may use any memory at once, malloc's too; the kernel moves pages."},
    [LEVEL_ATS] = {"ats",
                   "full with ATS. Host and GPU may use any memory at once, malloc's too; hardware keeps it coherent."},
};

static const char *const gate_reasons[] = {
    [GATE_NATIVE] = "the limited device's driver traps touches itself",
    [GATE_KEYS] = "protection keys close the driver's managed pages",
    [GATE_PINNED] = "with no protection keys, pinned memory stands in for managed memory",
    [GATE_NONE] =
        ("this GPU uses the host's page tables, so closing pages would fault it too, and there are no "
         "protection keys. No load or store is checked, only libc calls, and 'umguard run --require-cuda' fails"),
};

struct info {
    struct platform platform;
    struct survey survey;
    enum gate_kind gate; // GATE_AUTO if no device has managed memory
    struct recommendation recommendation;
};

static void print_device(int ordinal, const struct device *device)
{
    putchar('\n');
    printable_put_line("Device %d: %s, compute capability %d.%d", ordinal, device->name, device->major, device->minor);
    printf("  Level: %s\n", levels[device->level].text);
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        printf("  %-40s%d\n", survey_trait_name((enum trait)trait), device->traits[trait]);
}

static void print_info(const struct info *info)
{
    const struct platform *platform = &info->platform;
    const struct survey *survey = &info->survey;
    puts("umguard " UMGUARD_VERSION);
    printf("Platform: %s\n", platforms[platform->kind].text);
    printable_put_line("System: kernel %s, %s, %ld KiB pages, glibc %s", platform->system.release,
                       platform->system.machine, platform->page_size / 1024, platform->glibc);
    printf("Protection keys: %s\n", platform->keys ? "available" : "not available");

    if (!survey->version)
        puts("Driver: none");
    else if (survey->simulated)
        printf("Driver: CUDA %d.%d, simulated\n", survey->version / 1000, survey->version % 1000 / 10);
    else
        printf("Driver: CUDA %d.%d%s%s\n", survey->version / 1000, survey->version % 1000 / 10,
               *platform->nvidia_module ? ", kernel module " : "", platform->nvidia_module);
    if (survey->problem)
        printable_put_line("Problem: %s", survey->problem);
    if (info->gate != GATE_AUTO) {
        printf("Gate: auto picks %s: %s\n", gate_name(info->gate), gate_reasons[info->gate]);
        if (info->gate != GATE_NONE && survey_obeys_mprotect(survey))
            puts("Pinned memory: this GPU uses the host's page tables, so only libc calls on it are checked");
        printf("Recommended: mode=%s: %s\n", info->recommendation.mode, info->recommendation.reason);
    }

    for (int i = 0; i < survey->device_count; i++)
        print_device(i, &survey->devices[i]);
    if (survey->device_count == 0)
        puts(
            "\nThere is no GPU to use. umguard also works on a simulated one: umguard simulate jetson -- umguard info");
}

static void print_self_test(const struct self_test *test, enum gate_kind gate)
{
    if (test->count == 0) {
        puts("\nSelf-test: FAILED, since no device has managed memory");
        return;
    }
    printf("\nSelf-test on device %d:\n", test->device);
    for (const struct check *check = test->checks; check < test->checks + test->count; check++) {
        printf("  %-8sgate %-8s%s: it %s\n", check->passed ? "ok" : "FAILED", check->gate, check->claim, check->ending);
        if (!check->passed) {
            printable_put_lines("      | ", check->out);
            printable_put_lines("      | ", check->err);
        }
    }
    if (gate == GATE_NONE)
        puts("Self-test: FAILED, since no gate is safe on this machine");
    else
        puts(test->passed ? "Self-test: passed" : "Self-test: FAILED. Please put all of this output in a bug report.");
}

static json_t *device_to_json(int ordinal, const struct device *device)
{
    json_t *attributes = json_object();
    for (int trait = 0; trait < TRAIT_COUNT; trait++)
        json_object_set_new(attributes, survey_trait_name((enum trait)trait), json_integer(device->traits[trait]));
    return json_pack("{s:i, s:o, s:o, s:s, s:o}", "ordinal", ordinal, "name", printable_to_json(device->name),
                     "compute_capability", json_sprintf("%d.%d", device->major, device->minor), "level",
                     levels[device->level].key, "attributes", attributes);
}

static json_t *self_test_to_json(const struct self_test *test)
{
    json_t *checks = json_array();
    for (const struct check *check = test->checks; check < test->checks + test->count; check++)
        json_array_append_new(checks,
                              json_pack("{s:s, s:s, s:b, s:o, s:o, s:o}", "gate", check->gate, "check", check->name,
                                        "passed", check->passed, "ending", printable_to_json(check->ending), "stdout",
                                        printable_to_json(check->out), "stderr", printable_to_json(check->err)));
    return json_pack("{s:b, s:o, s:o}", "passed", test->passed, "device",
                     test->count ? json_integer(test->device) : json_null(), "checks", checks);
}

static json_t *info_to_json(const struct info *info)
{
    const struct platform *platform = &info->platform;
    const struct survey *survey = &info->survey;
    json_t *devices = json_array();
    for (int i = 0; i < survey->device_count; i++)
        json_array_append_new(devices, device_to_json(i, &survey->devices[i]));
    json_t *system =
        json_pack("{s:s, s:o, s:o, s:i, s:s, s:b}", "platform", platforms[platform->kind].key, "kernel",
                  printable_to_json(platform->system.release), "machine", printable_to_json(platform->system.machine),
                  "page_size", (int)platform->page_size, "glibc", platform->glibc, "protection_keys", platform->keys);
    const char *module = *platform->nvidia_module && !survey->simulated ? platform->nvidia_module : NULL;
    json_t *driver = survey->version ? json_pack("{s:i, s:s?, s:b}", "version", survey->version, "kernel_module",
                                                 module, "simulated", survey->simulated)
                                     : json_null();
    return json_pack("{s:i, s:s, s:o, s:o, s:o, s:s?, s:s?, s:o}", "version", INFO_FORMAT_VERSION, "umguard",
                     UMGUARD_VERSION, "system", system, "driver", driver, "problem",
                     survey->problem ? printable_to_json(survey->problem) : json_null(), "gate",
                     info->gate == GATE_AUTO ? NULL : gate_name(info->gate), "recommended_mode",
                     info->recommendation.mode, "devices", devices);
}

// A preloaded library would present the device as limited. It reads its options at load, so start afresh.
static void escape_presentation(int argc, char **argv)
{
    static const char truthful[] = "present=real";
    const char *options = getenv("UMGUARD_OPTIONS");
    if (!dlsym(RTLD_DEFAULT, "umguard_on_report") || (options && strcmp(options, truthful) == 0))
        return;
    environment_set("UMGUARD_OPTIONS", truthful);
    char **again = command_need_memory(calloc((size_t)argc + 2, sizeof *again));
    again[0] = parts_find_command();
    memcpy(again + 1, argv, (size_t)argc * sizeof *argv);
    execv(again[0], again);
    err(STATUS_UNGUARDED, "cannot run %s again", again[0]);
}

struct request {
    bool json;
    bool self_test;
    bool help;
    double time_limit;
};

static struct request read_request(int argc, char **argv)
{
    static const struct option flags[] = {{"json", no_argument, NULL, 'j'},
                                          {"self-test", no_argument, NULL, 's'},
                                          {"time-limit", required_argument, NULL, 't'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    struct request request = {.time_limit = DEFAULT_TIME_LIMIT};
    for (int flag; (flag = getopt_long(argc, argv, ":h", flags, NULL)) != -1;) {
        char *end = NULL;
        switch (flag) {
        case 'j':
            request.json = true;
            break;
        case 's':
            request.self_test = true;
            break;
        case 't':
            request.time_limit = strtod(optarg, &end);
            if (*end || !(request.time_limit > 0 && request.time_limit <= MOST_TIME_LIMIT))
                command_misused("info", "--time-limit takes seconds, above 0 and up to %d, not '%s'", MOST_TIME_LIMIT,
                                optarg);
            break;
        case 'h':
            request.help = true;
            break;
        default:
            command_bad_flag(argv, flag);
        }
    }
    if (optind < argc)
        command_misused("info", "unexpected argument '%s'", argv[optind]);
    return request;
}

static void print_help(void)
{
    printf("Usage: umguard info [--json] [--self-test] [--time-limit=SECONDS]\n"
           "Shows what each GPU allows of managed memory, which gate umguard would use, and which mode suits.\n\n"
           "  --json\n      Print JSON instead of text.\n"
           "  --self-test\n      Also run a launch, an illegal touch and its cure under each usable gate, and an early "
           "read\n      of a download. Exit 1 if any fails.\n"
           "  --time-limit=SECONDS (default %d)\n      How long each of the self-test's programs may run.\n",
           DEFAULT_TIME_LIMIT);
}

int info_main(int argc, char **argv)
{
    escape_presentation(argc, argv);
    struct request request = read_request(argc, argv);
    if (request.help) {
        print_help();
        return 0;
    }

    struct info info = {.gate = GATE_AUTO};
    platform_detect(&info.platform, "");
    survey_take(&info.survey);
    const struct device *device = survey_deciding_device(&info.survey);
    if (device) {
        info.gate = gate_choose(GATE_AUTO, device->level == LEVEL_LIMITED, info.platform.keys);
        if (info.gate == GATE_PINNED && survey_obeys_mprotect(&info.survey))
            info.gate = GATE_NONE;
        info.recommendation = recommendation_for(device, info.survey.version);
    }
    if (!request.json)
        print_info(&info);

    struct self_test test = {0};
    if (request.self_test)
        self_test_run(&test, &info.survey, info.gate, request.time_limit);
    if (request.json) {
        json_t *document = command_need_memory(info_to_json(&info));
        if (request.self_test)
            json_object_set_new(document, "self_test", self_test_to_json(&test));
        printable_put_json(document);
        json_decref(document);
    } else if (request.self_test) {
        print_self_test(&test, info.gate);
    }
    self_test_free(&test);
    survey_free(&info.survey);
    return request.self_test && !test.passed ? STATUS_FAILED : 0;
}
