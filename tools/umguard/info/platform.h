// The machine, as far as it matters to managed memory and to the gates.
#pragma once

#include <stdbool.h>
#include <sys/utsname.h>

enum platform_kind { PLATFORM_LINUX, PLATFORM_WSL2, PLATFORM_JETSON };

struct platform {
    enum platform_kind kind;
    struct utsname system;
    const char *glibc;
    long page_size;
    bool keys;
    char nvidia_module[32]; // the version of the kernel's driver; empty if none is loaded
};

// Reads the system's files below `root`, which is "" outside tests.
void platform_detect(struct platform *platform, const char *root);
