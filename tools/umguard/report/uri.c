#include "tools/umguard/report/uri.h"

#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/printable.h"

static char *without_dots(char *path)
{
    char *plain = command_need_memory(calloc(1, strlen(path) + 2));
    char *end = plain;
    for (const char *part; (part = strsep(&path, "/"));) {
        if (strcmp(part, "..") == 0) {
            while (end > plain && *--end != '/')
                continue;
            *end = '\0';
        } else if (*part && strcmp(part, ".") != 0) {
            end += sprintf(end, "/%s", part);
        }
    }
    return plain;
}

char *uri_canonical_path(const char *base, const char *path)
{
    char *whole = command_format("%s/%s", *path == '/' ? "" : base, path);
    char *real = realpath(whole, NULL);
    char *canonical = without_dots(real ? real : whole);
    free(real);
    free(whole);
    return canonical;
}

char *uri_working_folder(void)
{
    char *here = getcwd(NULL, 0);
    if (!here)
        err(STATUS_BAD_INPUT, "cannot name the working directory");
    char *canonical = without_dots(here);
    free(here);
    return canonical;
}

char *uri_source_root(const char *folder)
{
    char *here = uri_working_folder();
    char *root = uri_canonical_path(here, folder ? folder : ".");
    for (char *slash = strchr(here, '\0'); !folder && slash; slash = strrchr(here, '/')) {
        *slash = '\0';
        char *git = command_format("%s/.git", here);
        bool found = access(git, F_OK) == 0;
        free(git);
        if (found) {
            free(root);
            return here;
        }
    }
    free(here);
    return root;
}

char *uri_locate_source(const char *root, const char *file, const char *module)
{
    char *folder = command_format("%s", module && *module == '/' && *file != '/' ? module : "");
    char *found = NULL;
    for (char *slash; !found && (slash = strrchr(folder, '/'));) {
        *slash = '\0';
        char *path = uri_canonical_path(folder, file);
        if (access(path, F_OK) == 0)
            found = path;
        else
            free(path);
    }
    free(folder);
    while (strncmp(file, "../", strlen("../")) == 0)
        file += strlen("../");
    return found ? found : uri_canonical_path(root, file);
}

const char *uri_path_below(const char *root, const char *path)
{
    size_t length = strlen(root);
    return strncmp(path, root, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

char *uri_encode(const char *prefix, const char *path, const char *suffix)
{
    char *uri = command_need_memory(malloc(strlen(prefix) + 3 * strlen(path) + strlen(suffix) + 1));
    char *end = stpcpy(uri, prefix);
    for (const char *at = path; *at; at++) {
        int byte = printable_escaped_byte(at);
        if (byte >= 0)
            at += strlen("\\xNN") - 1;
        else
            byte = (unsigned char)*at;
        if (isalnum(byte) || (byte && strchr("/-._~+", byte)))
            *end++ = (char)byte;
        else
            end += sprintf(end, "%%%02X", byte);
    }
    stpcpy(end, suffix);
    return uri;
}
