#include "tools/sim/driver/machine.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct model models[] = {
    {"full", "Simulated GPU", 9, 0, .managed = true},
    {"hmm", "Simulated GPU with HMM", 9, 0, .managed = true, .pageable = true},
    {"ats", "Simulated GPU with ATS", 9, 0, .managed = true, .pageable = true, .host_page_tables = true},
    {"jetson", "Simulated Jetson", 8, 7, .managed = true, .fault = SIGSEGV, .integrated = true},
    {"kepler", "Simulated Kepler", 3, 5, .managed = true, .fault = SIGBUS},
    {"none", "Simulated GPU without managed memory", 2, 0, .managed = false},
};

struct machine machine;

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static void complain(const char *name, const char *expected)
{
    snprintf(machine.complaint, sizeof machine.complaint, "%s is '%.60s'; expected %s", name, setting(name, ""),
             expected);
}

static uint64_t number(const char *name, uint64_t otherwise, uint64_t least, uint64_t most, const char *expected)
{
    const char *text = setting(name, NULL);
    if (!text)
        return otherwise;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, 10);
    if (!errno && end != text && !end[strspn(end, " \r")] && !strchr(text, '-') && value >= least && value <= most)
        return value;
    complain(name, expected);
    return otherwise;
}

static const struct model *model_named(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof models / sizeof *models; i++)
        if (strlen(models[i].key) == length && !strncasecmp(models[i].key, name, length))
            return &models[i];
    return NULL;
}

// Returns how many devices the list names, or 0 for a bad list.
static int read_models(const char *list)
{
    static const char separators[] = ", \r";
    int count = 0;
    while (*(list += strspn(list, separators))) {
        size_t length = strcspn(list, separators);
        const struct model *model = model_named(list, length);
        if (!model || count == MACHINE_MAX_DEVICES)
            return 0;
        for (int device = count++; device < MACHINE_MAX_DEVICES; device++)
            machine.devices[device] = model;
        list += length;
    }
    return count;
}

void machine_read(void)
{
    machine.page = (size_t)sysconf(_SC_PAGESIZE);
    machine.version = (int)number("UMGUARD_SIM_VERSION", 13000, 10020, 13990, "a version from 10020 to 13990");
    machine.most_pinned = (size_t)number("UMGUARD_SIM_PINNED_MIB", UINT32_MAX, 0, UINT32_MAX, "a number of MiB") << 20;

    if (!strcasecmp(setting("UMGUARD_SIM_SEED", ""), "lazy")) {
        machine.schedule = SCHEDULE_LAZY;
    } else if (setting("UMGUARD_SIM_SEED", NULL)) {
        machine.schedule = SCHEDULE_SEEDED;
        machine.seed = number("UMGUARD_SIM_SEED", 0, 0, UINT64_MAX, "a number or lazy");
    }

    int named = read_models(setting("UMGUARD_SIM_DEVICE", "full"));
    if (!named) {
        complain("UMGUARD_SIM_DEVICE", "full, jetson, kepler, hmm, ats or none, or a list of up to 8 of them");
        return;
    }
    machine.device_count = (int)number("UMGUARD_SIM_DEVICES", (uint64_t)named, 0, MACHINE_MAX_DEVICES, "0 to 8");
    for (int device = 0; device < machine.device_count && !machine.fault; device++)
        machine.fault = machine.devices[device]->fault;

    const char *sanitizer = setting("UMGUARD_SIM_SANITIZER", "new");
    machine.old_sanitizer = !strcasecmp(sanitizer, "old");
    if (!machine.old_sanitizer && strcasecmp(sanitizer, "new") != 0)
        complain("UMGUARD_SIM_SANITIZER", "new or old");

    const char *pages = setting("UMGUARD_SIM_PAGES", "plain");
    if (!strcasecmp(pages, "uvm"))
        machine.uvm = !machine.fault;
    else if (strcasecmp(pages, "plain") != 0)
        complain("UMGUARD_SIM_PAGES", "plain or uvm");
}
