#include "tools/umguard/info/platform.h"

#include <gnu/libc-version.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "shim/gate/choice.h"

// Reads the start of a file, and returns how many bytes that was. The text is empty if there is no such file.
static size_t read_start(const char *root, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", root, name);
    FILE *file = fopen(path, "re");
    size_t length = 0;
    if (file) {
        length = fread(text, 1, size - 1, file);
        fclose(file);
    }
    text[length] = '\0';
    return length;
}

static bool mentions(const char *root, const char *name, const char *word)
{
    char text[1024];
    size_t length = read_start(root, name, text, sizeof text);
    return memmem(text, length, word, strlen(word)) != NULL;
}

static enum platform_kind find_kind(const char *root)
{
    // WSL1, which has no GPU, spells it with a capital.
    if (mentions(root, "/proc/sys/kernel/osrelease", "microsoft"))
        return PLATFORM_WSL2;
    // Containers hide the device tree, and NVIDIA's runtime mounts the release file into them.
    if (mentions(root, "/proc/device-tree/compatible", "nvidia,tegra") ||
        mentions(root, "/etc/nv_tegra_release", "REVISION"))
        return PLATFORM_JETSON;
    return PLATFORM_LINUX;
}

void platform_detect(struct platform *platform, const char *root)
{
    *platform = (struct platform){.kind = find_kind(root),
                                  .glibc = gnu_get_libc_version(),
                                  .page_size = sysconf(_SC_PAGESIZE),
                                  .keys = gate_allocate_key() >= 0};
    uname(&platform->system);
    char *version = platform->nvidia_module;
    read_start(root, "/sys/module/nvidia/version", version, sizeof platform->nvidia_module);
    version[strspn(version, "0123456789.")] = '\0';
}
