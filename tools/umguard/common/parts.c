#include "tools/umguard/common/parts.h"

#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/hash.h"

// The loader splits its lists at the first three and expands names after the last. Nothing quotes them.
static const char loader_syntax[] = " :;$";

char *parts_find_command(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        err(STATUS_UNGUARDED, "cannot find my own file through /proc/self/exe");
    return path;
}

const char *parts_temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && folder[0] == '/' && access(folder, W_OK | X_OK) == 0 ? folder : "/tmp";
}

// Returns a link to `folder` with a plain name. The link stays, because the program's children may outlive us.
static char *link_plainly(const char *folder)
{
    const char *temporary = parts_temporary_folder();
    char *links = command_format("%s/umguard-%u", strpbrk(temporary, loader_syntax) ? "/tmp" : temporary, geteuid());
    struct stat status;
    if ((mkdir(links, 0755) != 0 && errno != EEXIST) || lstat(links, &status) != 0)
        err(STATUS_UNGUARDED, "the loader cannot take the path '%s', and a link to it cannot be made in %s", folder,
            links);
    // Whoever can write there chooses the code that the program loads.
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)))
        errx(STATUS_UNGUARDED,
             "the loader cannot take the path '%s', and %s, where a link to it would go, is not a folder that only you "
             "can write; set TMPDIR to another place",
             folder, links);

    char *link = command_format("%s/%016" PRIx64, links, hash_text(folder));
    if (symlink(folder, link) != 0 && errno != EEXIST)
        err(STATUS_UNGUARDED, "the loader cannot take the path '%s', and the link %s cannot be made", folder, link);
    free(links);
    return link;
}

static char *folder_holding(const char *file, const char *base, const char *relative)
{
    char *path = command_format("%s/%s/%s", base, relative, file);
    char *folder = NULL;
    if (access(path, R_OK) == 0) {
        *strrchr(path, '/') = '\0';
        folder = realpath(path, NULL);
    }
    free(path);
    return folder;
}

// A missing part ends the command with `hint`. With no hint it may be missing, and the result is then NULL.
static char *find_folder(const char *file, const char *when_built, const char *when_installed, const char *hint)
{
    char *base = parts_find_command();
    *strrchr(base, '/') = '\0';
    char *folder = folder_holding(file, base, when_built);
    if (!folder)
        folder = folder_holding(file, base, when_installed);
    if (!folder && hint)
        errx(STATUS_UNGUARDED, "cannot find %s in %s/%s or in %s/%s%s", file, base, when_built, base, when_installed,
             hint);
    free(base);
    if (!folder || !strpbrk(folder, loader_syntax))
        return folder;
    char *link = link_plainly(folder);
    free(folder);
    return link;
}

char *parts_find_library(void)
{
    char *folder = find_folder("libumguard.so", "", LIBDIR_FROM_BINDIR, "");
    char *library = command_format("%s/libumguard.so", folder);
    free(folder);
    return library;
}

char *parts_find_simulator(void)
{
    return find_folder("libcuda.so.1", "tools/sim", LIBDIR_FROM_BINDIR "/umguard/sim",
                       "; the simulated driver is built only with a CUDA 13 toolkit");
}

static char *find_python_archive(const char *hint)
{
    char *folder = find_folder("python.zip", "tools/umguard", LIBDIR_FROM_BINDIR "/umguard", hint);
    char *archive = folder ? command_format("%s/python.zip", folder) : NULL;
    free(folder);
    return archive;
}

char *parts_find_python_archive(void)
{
    return find_python_archive(NULL);
}

char *parts_need_python_archive(void)
{
    return find_python_archive("");
}
