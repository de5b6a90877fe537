// Prints what dlsym finds for the program, for the two libraries that it links, and for a plugin that links the driver.
#include <dlfcn.h>
#include <string.h>

#include "tests/support/programs/program.h"

typedef void *look_up(void *handle, const char *symbol);

static void *load(const char *name, int scope)
{
    void *library = dlopen(name, RTLD_NOW | scope);
    REQUIRE(library);
    return library;
}

static const char *file_of(const void *address)
{
    Dl_info info;
    REQUIRE(dladdr(address, &info));
    return basename(info.dli_fname);
}

static void *from_program(void *handle, const char *symbol)
{
    return dlsym(handle, symbol);
}

static look_up *from_library(const char *name)
{
    look_up *function = (look_up *)dlsym(load(name, RTLD_LOCAL), "layer_look_up");
    REQUIRE(function);
    return function;
}

// A driver function is known by what it returns, since a hook may stand in front of it. An error about one may name
// umguard as the object that searched.
static void show(look_up *caller, void *handle, const char *symbol)
{
    void *found = caller(handle, symbol);
    const char *error = dlerror();
    REQUIRE(!found != !error);
    bool of_driver = strncmp(symbol, "cu", 2) == 0;
    const char *who = caller == from_program ? "program" : file_of((void *)caller);
    const char *where = handle == RTLD_DEFAULT ? "default" : handle == RTLD_NEXT ? "next" : "handle";
    if (!found)
        say("%s, %s, %s: none, %s", who, where, symbol, of_driver ? strstr(error, "undefined") : error);
    else if (of_driver)
        say("%s, %s, %s: returns %d", who, where, symbol, ((int (*)(unsigned))found)(0));
    else
        say("%s, %s, %s: %s", who, where, symbol, file_of(found));
}

static void show_in_each_scope(look_up *caller, const char *symbol)
{
    show(caller, RTLD_DEFAULT, symbol);
    show(caller, RTLD_NEXT, symbol);
    show(caller, load(NULL, RTLD_LOCAL), symbol);
    show(caller, load("libnear.so", RTLD_LOCAL), symbol);
}

static void show_for_each_caller(const char *symbol)
{
    show_in_each_scope(from_program, symbol);
    show_in_each_scope(from_library("libnear.so"), symbol);
    show_in_each_scope(from_library("libfar.so"), symbol);
}

static void scopes(void)
{
    show_for_each_caller("layer_look_up");
    show_for_each_caller("qsort");
    show_for_each_caller("missing");
    show_in_each_scope(from_library("libplugin.so"), "mock_look_up");
    show_for_each_caller("mock_look_up");
}

// The mock driver has the first two; umguard hooks the first and the third.
static const char *const driver_symbols[] = {"cuInit", "cuDriverGetVersion", "cuLaunchKernel", "cuLaunchNothing"};

static void no_driver(void)
{
    for (size_t i = 0; i < COUNT(driver_symbols); i++)
        show_for_each_caller(driver_symbols[i]);
}

static void global_driver(void)
{
    void *driver = load("libcuda.so.1", RTLD_GLOBAL);
    for (size_t i = 0; i < COUNT(driver_symbols); i++) {
        show_for_each_caller(driver_symbols[i]);
        show(from_program, driver, driver_symbols[i]);
    }
}

static void local_driver(void)
{
    for (size_t i = 0; i < COUNT(driver_symbols); i++) {
        show(from_library("libplugin.so"), RTLD_DEFAULT, driver_symbols[i]);
        show(from_library("libplugin.so"), RTLD_NEXT, driver_symbols[i]);
        show(from_program, load("libplugin.so", RTLD_LOCAL), driver_symbols[i]);
    }
}

static void say_error(const char *when)
{
    const char *error = dlerror();
    say("%s: %s", when, error ? error : "none");
}

static void errors(void)
{
    say_error("at the start");
    void *driver = load("libcuda.so.1", RTLD_LOCAL);
    REQUIRE(!dlsym(driver, "cuLaunchKernel"));
    say_error("after a failure");
    say_error("asked again");

    REQUIRE(!dlsym(driver, "missing"));
    int (*init)(unsigned) = (int (*)(unsigned))dlsym(driver, "cuInit");
    say_error("after a success");

    // umguard now looks for functions that this driver lacks.
    init(0);
    say_error("after the first call");
}

static void owners(void)
{
    void *driver = load("libcuda.so.1", RTLD_LOCAL);
    const char *const symbols[] = {"cuInit", "cuGetProcAddress_v2", "cuDriverGetVersion", "cuMemcpyHtoD"};
    void *for_driver = ((look_up *)dlsym(driver, "mock_look_up"))(driver, "cuInit");
    for (size_t i = 0; i < COUNT(symbols); i++)
        say("%s: %s", symbols[i], file_of(dlsym(driver, symbols[i])));
    say("cuInit, for the driver: %s", file_of(for_driver));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(scopes),       CASE(no_driver), CASE(global_driver),
                                                CASE(local_driver), CASE(errors),    CASE(owners)};
    return program_run(cases, COUNT(cases), argc, argv);
}
