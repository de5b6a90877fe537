// Asks both forms of cuGetProcAddress, in front of the mock driver. The argument is the folder of forms.txt.
#define __CUDA_API_VERSION_INTERNAL // or cuda.h would rename the rows of calls.def
#include <cudaTypedefs.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mock_driver.h"
#include "tests/support/programs/program.h"

enum { FIRST_64_BIT_VERSION = 3020, PER_THREAD = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM };

// clang-format off
static const char *const hooked_names[] = {
#define CALL(name, ...) #name,
#define TWIN(name, ...) #name,
#include "hooks/calls.def"
    "cuGetProcAddress",
};
// clang-format on

static struct form {
    char name[80];
    int version;
    char suffix[8]; // of a per-thread form
} forms[2000];
static size_t form_count;

static PFN_cuGetProcAddress_v11030 old_look_up;
static PFN_cuGetProcAddress_v12000 new_look_up;

static void load_driver(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    REQUIRE(driver);
    old_look_up = (PFN_cuGetProcAddress_v11030)dlsym(driver, "cuGetProcAddress");
    new_look_up = (PFN_cuGetProcAddress_v12000)dlsym(driver, "cuGetProcAddress_v2");
    REQUIRE(old_look_up && new_look_up);
}

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    void *old = NULL, *new = NULL;
    REQUIRE(old_look_up(name, &old, version, flags) == CUDA_SUCCESS);
    REQUIRE(new_look_up(name, &new, version, flags, NULL) == CUDA_SUCCESS && new == old);
    return new;
}

static void read_forms(void)
{
    REQUIRE(chdir(program_argument()) == 0);
    FILE *file = fopen("forms.txt", "r");
    REQUIRE(file);
    for (char line[128]; fgets(line, sizeof line, file);) {
        struct form *form = &forms[form_count++];
        char version[8];
        REQUIRE(form_count < COUNT(forms));
        REQUIRE(sscanf(line, "PFN_%79[^_]_v%7[0-9]%7s", form->name, version, form->suffix) >= 2);
        form->version = (int)strtol(version, NULL, 10);
    }
    fclose(file);
    REQUIRE(form_count > COUNT(hooked_names));
}

static bool hooked(const char *name)
{
    for (size_t i = 0; i < COUNT(hooked_names); i++)
        if (strcmp(hooked_names[i], name) == 0)
            return true;
    return false;
}

// The driver numbers a name's symbols in the order of their versions. Empty where its own function is expected.
static const char *expected_hook(const char *name, int version, cuuint64_t flags)
{
    static char symbol[128];
    int number = 0;
    bool narrow = false; // a later form widened its pointers and sizes
    const char *suffix = "";
    for (const struct form *form = forms; form < forms + form_count; form++) {
        if (strcmp(form->name, name) != 0)
            continue;
        if (form->version > version)
            narrow |= form->version == FIRST_64_BIT_VERSION;
        else if (!*form->suffix)
            number++;
        else if (flags == PER_THREAD)
            suffix = form->suffix;
    }
    if (number == 0 || narrow || !hooked(name))
        return "";
    if (number == 1)
        snprintf(symbol, sizeof symbol, "%s%s", name, suffix);
    else
        snprintf(symbol, sizeof symbol, "%s_v%d%s", name, number, suffix);
    return symbol;
}

static const char *hook_at(const void *function)
{
    Dl_info info;
    REQUIRE(dladdr(function, &info));
    if (!strstr(info.dli_fname, "libumguard.so"))
        return "";
    return info.dli_sname ? info.dli_sname : "a stand-in for an unknown function";
}

static void every_form(void)
{
    load_driver();
    read_forms();
    for (const struct form *form = forms; form < forms + form_count; form++) {
        const int versions[] = {form->version - 10, form->version, CUDA_VERSION};
        for (size_t i = 0; i < COUNT(versions); i++) {
            for (cuuint64_t flags = 0; flags <= PER_THREAD; flags++) {
                const char *found = hook_at(look_up(form->name, versions[i], flags));
                const char *expected = expected_hook(form->name, versions[i], flags);
                if (strcmp(found, expected) != 0)
                    say("%s at %d, flags %d: '%s', not '%s'", form->name, versions[i], (int)flags, found, expected);
            }
        }
    }
    say("all as expected");
}

static void calls(void)
{
    load_driver();
    PFN_cuStreamQuery_v2000 legacy = (PFN_cuStreamQuery_v2000)look_up("cuStreamQuery", 7000, 0);
    PFN_cuStreamQuery_v2000 per_thread = (PFN_cuStreamQuery_v2000)look_up("cuStreamQuery", 7000, PER_THREAD);
    REQUIRE(*hook_at((void *)legacy) && *hook_at((void *)per_thread));
    say("legacy %d, per-thread %d", legacy(NULL), per_thread(NULL));
}

static void failures(void)
{
    load_driver();
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SUCCESS;
    void *function = &status;
    CUresult result = new_look_up("cuLaunchKernel", &function, MOCK_VERSION_REFUSED, 0, &status);
    say("refused: %d, untouched %d", result, function == &status);
    result = new_look_up("cuLaunchKernel", &function, MOCK_VERSION_ABSENT, 0, &status);
    say("absent: %d, status %d, null %d", result, status, !function);
    say("absent and unknown: null %d", !look_up("cuLaunchNothing", MOCK_VERSION_ABSENT, 0));
    say("no name: %d", old_look_up(NULL, &function, CUDA_VERSION, 0));
    say("no place: %d", old_look_up("cuInit", NULL, CUDA_VERSION, 0));
    say("the runtime's first question: '%s'", hook_at(look_up("", 0, 0)));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(every_form), CASE(calls), CASE(failures)};
    return program_run(cases, COUNT(cases), argc, argv);
}
