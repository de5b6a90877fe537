// Formatting, names, globs and path patterns.
#include "shim/base/text.h"

#include <criterion/criterion.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "shim/report/path_pattern.h"
#include "shim/stack/names.h"
#include "tests/support/process.h"

Test(text, prints_as_printf_does_and_outgrows_its_storage)
{
    char storage[8];
    struct text text = text_start(storage, sizeof storage);
    const char *wide = format("%0100000d", 1);
#define SAMPLE                                                                                                       \
    "%d %ld %u %zu %lx %p %5d|%03lu %.*s %s 100%%", INT_MIN, LONG_MIN, UINT_MAX, SIZE_MAX, 0xabcUL, (void *)storage, \
        42, 7UL, 2, "abc", wide
    text_print(&text, SAMPLE);
    cr_assert_str_eq(text.bytes, format(SAMPLE));
    text_end(&text);
}

Test(text, odd_bytes_stay_text)
{
    static const char *const cases[][2] = {
        {"é 漢 😀", "é 漢 😀"},
        {"\033[2J\n\t\x7f", "\\x1b[2J\\x0a\\x09\\x7f"},
        {"caf\xe9.c", "caf\\xe9.c"},
        {"\xc2\x9b", "\\xc2\\x9b"},                   // a control
        {"\xc0\xaf", "\\xc0\\xaf"},                   // overlong
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          // a surrogate
        {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, // past Unicode
        {"\xff\xe6\xbc", "\\xff\\xe6\\xbc"},          // cut short
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char storage[64];
        struct text text = text_start(storage, sizeof storage);
        text_print(&text, "%s", cases[i][0]);
        cr_assert_str_eq(text.bytes, cases[i][1]);
    }
}

Test(names, demangling)
{
#ifndef HAVE_DEMANGLER
    cr_skip_test("this build has no demangler");
#endif
    static const char *const cases[][2] = {
        {"_Z4blurPf", "blur(float*)"},
        {"_ZL4blurPf.constprop.0", "blur(float*)"},
        {"_ZN4mesh5cellsE", "mesh::cells"},
        {"f", "f"},
        {"_Z99broken", "_Z99broken"},
        {"__nv_static_4__a_b__Z4blurPf", "blur(float*)"},
        {"__nv_static_4__a_b__ZN11_INTERNAL_a5cellsE", "cells"},
        {"__nv_static_99_short", "__nv_static_99_short"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char storage[64];
        struct text text = text_start(storage, sizeof storage);
        name_demangle(&text, cases[i][0]);
        cr_assert_str_eq(text.bytes, cases[i][1]);
    }
}

Test(names, parts)
{
    static const char *const cases[][3] = {
        {"main", "main", "main"},
        {"blur<float>", "blur<float>", "blur"},
        {"void ns::blur<unsigned int, a::b>(void (*)(int))", "ns::blur<unsigned int, a::b>", "blur"},
        {"(anonymous namespace)::Grid::at(int) const", "(anonymous namespace)::Grid::at", "at"},
        {"int (anonymous namespace)::f<int>()", "(anonymous namespace)::f<int>", "f"},
        {"main::{lambda(int)#1}::operator()(int) const", "main::{lambda(int)#1}::operator()", "operator()"},
        {"(anonymous namespace)::total", "(anonymous namespace)::total", "total"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct substring qualified = name_qualified(cases[i][0]);
        struct substring bare = name_bare(cases[i][0]);
        cr_assert_str_eq(format("%.*s", (int)qualified.length, qualified.start), cases[i][1]);
        cr_assert_str_eq(format("%.*s", (int)bare.length, bare.start), cases[i][2]);
    }
}

Test(names, long_ones_are_shortened)
{
    const char *type = format("T%0100d", 0);
    const char *cases[][2] = {
        {"void blur<float>(float*)", "void blur<float>(float*)"},
        {format("%s ns::Grid<%s>::at<int>(%s&) const", type, type, type), "ns::Grid<...>::at<int>(...) const"},
        {format("(anonymous namespace)::Grid<%s>::operator<(int)", type),
         "(anonymous namespace)::Grid<...>::operator<(int)"},
        {format("_Z%0200d", 0), format("_Z%0118d...", 0)},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char storage[64];
        struct text text = text_start(storage, sizeof storage);
        name_print(&text, cases[i][0]);
        cr_assert_str_eq(text.bytes, cases[i][1]);
        text_end(&text);
    }
}

Test(names, globs)
{
    const char *function = "void ns::blur<float>(float*)";
    for (const char *const *glob = ARGS(function, "ns::blur<float>", "ns::blur", "*blur*", "ns::b?ur", "*"); *glob;
         glob++)
        cr_assert(glob_matches_function(*glob, function), "%s", *glob);
    for (const char *const *glob = ARGS("ns", "blur", "ns::blu", "NS::blur", "ns::blur?", "[n]s::blur"); *glob; glob++)
        cr_assert(!glob_matches_function(*glob, function), "%s", *glob);
    for (const char *const *glob = ARGS("/a/src/pool.c", "src/pool.c", "pool.c", "src/*", "/a*.c"); *glob; glob++)
        cr_assert(glob_matches_path(*glob, "/a/src/pool.c"), "%s", *glob);
    for (const char *const *glob = ARGS("src", "ool.c", "pool"); *glob; glob++)
        cr_assert(!glob_matches_path(*glob, "/a/src/pool.c"), "%s", *glob);
    // A matcher that tries every split would not return.
    cr_assert(!glob_matches_path("*0*0*0*0*0*0*0*0*0*0*0*0*0*0*0*0*1", format("%02000d", 0)));
}

static const char *expanded(const char *value)
{
    static struct path_pattern path;
    char error[512];
    return format("%s", path_pattern_start(&path, "log_path", value, error, sizeof error) ? path.path : error);
}

Test(paths, patterns)
{
    struct utsname system;
    cr_assert(uname(&system) == 0 && chdir("/usr") == 0);
    cr_assert(setenv("RANK", "%p3", 1) == 0 && setenv("HOME", "/home/a", 1) == 0 && unsetenv("ABSENT") == 0);
    cr_assert_str_eq(expanded("log.%h.%p"), format("/usr/log.%s.%d", system.nodename, getpid()));
    cr_assert_str_eq(expanded("/%q{RANK}.%q{ABSENT}.%%p"), "/%p3.unset.%p");
    cr_assert_str_eq(expanded("~/log"), "/home/a/log");
    cr_assert_str_eq(expanded("%q{HOME}/log"), "/home/a/log");
    for (const char *const *bad = ARGS("%d", "a%", "%q", "%q{", "%q{}", "%q{A", "%qA"); *bad; bad++)
        cr_assert_str_eq(expanded(*bad),
                         format("log_path=%s has a bad %% pattern; the choices are %%p, %%h, %%q{VAR} and %%%%", *bad));
    cr_assert(strstr(expanded(format("%04093d", 0)), "too long"));
}
