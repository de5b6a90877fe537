#include "shim/stack/source_line.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/base/text.h"

static size_t line_copy(int file, int number, char *line, size_t capacity)
{
    char block[4096];
    size_t length = 0;
    int current = 1;
    for (ssize_t got = 0; (got = read(file, block, sizeof block)) > 0;) {
        for (ssize_t i = 0; i < got; i++) {
            bool blank = block[i] == ' ' || block[i] == '\t' || block[i] == '\r';
            if (block[i] == '\n')
                current++;
            else if (current == number && (length || !blank))
                line[length++] = (char)(blank ? ' ' : block[i]);
            if (current > number || length == capacity)
                return length;
        }
    }
    return length;
}

static int regular_open(const char *path)
{
    // A program that was compiled from a pipe names /dev/stdin as its source. Reading that would steal its input.
    struct stat status;
    bool regular = strcmp(path, "/dev/stdin") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

// libbacktrace leaves some paths relative to where the compiler ran, which is usually a folder above the module.
static int source_open(const struct frame *frame)
{
    int file = regular_open(frame->file);
    const char *module = frame->module && frame->file[0] != '/' ? frame->module : "";
    for (const char *slash = strrchr(module, '/'); file < 0 && slash;
         slash = memrchr(module, '/', (size_t)(slash - module))) {
        LOCAL_TEXT(path, 1024);
        text_append(&path, module, (size_t)(slash + 1 - module));
        text_append(&path, frame->file, strlen(frame->file));
        file = regular_open(path.bytes);
    }
    return file;
}

bool source_line_read(const struct frame *frame, char *line, size_t line_size)
{
    int file = frame->file ? source_open(frame) : -1;
    if (file < 0)
        return false;
    size_t length = line_copy(file, frame->line, line, line_size);
    close(file);

    if (length == line_size) {
        length -= sizeof "...";
        while (length && (line[length] & 0xc0) == 0x80) // not in the middle of a character
            length--;
        memcpy(line + length, "...", sizeof "...");
        return true;
    }
    while (length && line[length - 1] == ' ')
        length--;
    line[length] = '\0';
    return length > 0;
}
