#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/program.h"
#include "tools/umguard/simulate/linkage.h"

static const struct device {
    const char *name;
    const char *summary;
} devices[] = {
    {"full", "a GPU with concurrent managed access, where no touch faults"},
    {"jetson", "a limited device, where an illegal touch raises SIGSEGV"},
    {"kepler", "a limited device, where an illegal touch raises SIGBUS"},
    {"ats", "as full, for all memory; it does not finish a download to pageable memory at once"},
};

enum { DEVICE_COUNT = sizeof devices / sizeof *devices };

static void print_help(void)
{
    puts("Usage: umguard simulate DEVICE [--] PROGRAM [ARGUMENT...]\n"
         "Runs PROGRAM with a simulated CUDA driver in place of the machine's. It must use the driver API, or be\n"
         "linked to the shared runtime of CUDA 10.2 to 13, as by 'nvcc -cudart shared'. DEVICE is one of\n");
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        printf("  %-8s%s\n", devices[i].name, devices[i].summary);
    puts("\nThis does not guard the program. For that: umguard simulate DEVICE -- umguard run PROGRAM");
}

static const struct device *find_device(const char *name)
{
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        if (strcasecmp(name, devices[i].name) == 0)
            return &devices[i];
    command_misused("simulate", "unknown device '%s'; the choices are full, jetson, kepler and ats", name);
}

int simulate_main(int argc, char **argv)
{
    if (argc < 2)
        command_misused("simulate", "name a device: full, jetson, kepler or ats");
    if (command_is_help(argv[1]) || command_is_help(argv[2])) {
        print_help();
        return 0;
    }
    const struct device *device = find_device(argv[1]);
    char **program = argv + 2;
    if (*program && strcmp(*program, "--") == 0)
        program++;
    else if (*program && **program == '-')
        command_misused("simulate", "unknown flag %s; the guard's options belong to 'umguard run'", *program);
    if (!*program)
        command_misused("simulate", "name a program to run");

    char *folder = parts_find_simulator();
    environment_search_first(folder);
    // The program may be an argument of another, as in `umguard run ./app` or `mpirun -n 2 ./app`.
    for (char **word = program; *word; word++)
        linkage_steer(*word, folder);
    free(folder);
    environment_set("UMGUARD_SIM_DEVICE", device->name);
    program_exec(program);
}
