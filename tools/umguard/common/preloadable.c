#include "tools/umguard/common/preloadable.h"

#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/program.h"

// As in the kernel: the bytes of a #! line that count, and how deep interpreters may nest.
enum { SCRIPT_LINE = 256, SCRIPT_DEPTH = 5 };

// The linker's name for this program's own ELF header. The library is built for the same machine.
extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

static bool read_at(int file, void *into, size_t size, size_t offset)
{
    return pread(file, into, size, (off_t)offset) == (ssize_t)size;
}

static bool has_soname(int file, const ElfW(Phdr) * dynamic)
{
    ElfW(Dyn) entry;
    for (size_t at = 0; at < dynamic->p_filesz && read_at(file, &entry, sizeof entry, dynamic->p_offset + at);
         at += sizeof entry)
        if (entry.d_tag == DT_SONAME)
            return true;
    return false;
}

// The loader itself names no interpreter either, and does preload. Unlike a static program, it has a soname.
static bool is_static(int file, const ElfW(Ehdr) * header)
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        if (!read_at(file, &segment, sizeof segment, header->e_phoff + i * sizeof segment) ||
            segment.p_type == PT_INTERP || (segment.p_type == PT_DYNAMIC && has_soname(file, &segment)))
            return false;
    }
    return header->e_phnum > 0;
}

static const char *format_obstacle(int file)
{
    ElfW(Ehdr) header;
    if (!read_at(file, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return NULL;
    if (header.e_ident[EI_CLASS] != own_header.e_ident[EI_CLASS] || header.e_machine != own_header.e_machine)
        return "is built for another architecture";
    return is_static(file, &header) ? "is linked statically" : NULL;
}

// The loader ignores LD_PRELOAD's paths in a program that gains privileges.
static const char *privilege_obstacle(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
        return "is setuid";
    if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) && status.st_gid != getgid())
        return "is setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

static char *interpreter_of(int file)
{
    char line[SCRIPT_LINE + 1] = "";
    if (pread(file, line, SCRIPT_LINE, 0) < 2 || strncmp(line, "#!", 2) != 0)
        return NULL;
    const char *start = line + 2 + strspn(line + 2, " \t");
    return command_format("%.*s", (int)strcspn(start, " \t\n"), start);
}

char *preloadable_find_obstacle(const char *name)
{
    char *path = program_find(name);
    char *phrase = NULL;
    for (int depth = 0; path && depth <= SCRIPT_DEPTH && program_is_executable(path); depth++) {
        // A program may be executable and not readable; then only its mode can be judged.
        int file = open(path, O_RDONLY | O_CLOEXEC);
        char *interpreter = file < 0 ? NULL : interpreter_of(file);
        const char *obstacle = interpreter ? NULL : privilege_obstacle(path);
        if (file >= 0) {
            obstacle = obstacle ? obstacle : format_obstacle(file);
            close(file);
        }
        if (obstacle)
            phrase = command_format("%s %s", path, obstacle);
        free(path);
        path = interpreter;
    }
    free(path);
    return phrase;
}
