#include "shim/report/output.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/shield.h"
#include "shim/base/system.h"
#include "shim/base/table.h"
#include "shim/report/path_pattern.h"

enum { PATIENCE_MS = 5000 };

struct sink {
    const char *option;
    int standard;              // stdout or stderr, else 0
    struct path_pattern *file; // else NULL
    atomic_bool written;       // the last write to the file succeeded
    atomic_bool stalled;       // the last write timed out, so the next does not wait
    atomic_bool complained;
};

static struct sink console = {.standard = STDERR_FILENO};
static struct sink log_sink = {.option = "log_path", .standard = STDERR_FILENO};
static struct sink json_sink = {.option = "json_path"};
static bool colour_allowed;
static atomic_uint lost;

// The files that we accept as stdout and stderr: the one that the process started with, and its latest redirection.
static struct {
    uint64_t given;
    _Atomic uint64_t chosen;
} destinations[STDERR_FILENO + 1];
static pid_t process; // a vfork child shares this memory, but not the descriptors

// A hash that identifies the open file, or 0 if the descriptor is closed.
static uint64_t identity_of(int file)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return 0;
    // A new file may get a deleted one's inode number. The inode's generation tells them apart.
    long generation = 0;
    if (S_ISREG(status.st_mode))
        system_call(SYS_ioctl, (long)file, (long)FS_IOC_GETVERSION, &generation);
    return hash_number(hash_number(hash_number(1, status.st_dev), status.st_ino), (uint64_t)generation);
}

void output_follow(int file)
{
    int error = errno;
    if ((file == STDOUT_FILENO || file == STDERR_FILENO) && process == getpid())
        destinations[file].chosen = identity_of(file);
    errno = error;
}

static bool sink_start(struct sink *sink, struct path_pattern *file, const char *value, char *error, size_t error_size)
{
    if (strcasecmp(value, "stdout") == 0 || strcmp(value, "/dev/stdout") == 0)
        sink->standard = STDOUT_FILENO;
    else if (strcasecmp(value, "stderr") == 0 || strcmp(value, "/dev/stderr") == 0)
        sink->standard = STDERR_FILENO;
    else if (*value)
        *sink = (struct sink){.option = sink->option, .file = file};
    return !sink->file || path_pattern_start(file, sink->option, value, error, error_size);
}

bool output_start(const struct options *options, char *error, size_t error_size)
{
    static struct path_pattern log_file;
    static struct path_pattern json_file;
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    colour_allowed = !(no_colour && *no_colour) && !(terminal && strcmp(terminal, "dumb") == 0);
    // A descriptor with close-on-exec was not inherited: an earlier constructor has opened it.
    for (int file = STDOUT_FILENO; file <= STDERR_FILENO; file++)
        destinations[file].given = fcntl(file, F_GETFD) == 0 ? identity_of(file) : 0;
    process = getpid();
    return sink_start(&log_sink, &log_file, options->log_path, error, error_size) &&
           sink_start(&json_sink, &json_file, options->json_path, error, error_size);
}

void output_after_fork(void)
{
    if (log_sink.file)
        path_pattern_apply(log_sink.file);
    if (json_sink.file)
        path_pattern_apply(json_sink.file);
    process = getpid();
    lost = 0;
}

bool output_has_colour(void)
{
    return colour_allowed && log_sink.standard && isatty(log_sink.standard);
}

bool output_has_json(void)
{
    return json_sink.standard || json_sink.file;
}

unsigned output_lost(void)
{
    return lost;
}

// A write of more than PIPE_BUF bytes stays in one piece only if the pipe does not fill meanwhile. A pipe stores data
// in pages that need not be full, so count on only half of its capacity.
static bool has_room(int file, size_t size)
{
    struct pollfd request = {.fd = file, .events = POLLOUT};
    if (poll(&request, 1, 0) == 0)
        return false;
    int capacity = size > PIPE_BUF && request.revents == POLLOUT ? fcntl(file, F_GETPIPE_SZ) : -1;
    int queued = 0;
    return capacity < 0 || ioctl(file, FIONREAD, &queued) != 0 || queued == 0 ||
           (size_t)queued + size <= (size_t)capacity / 2;
}

// Returns 0 or an errno. It gives up on a full pipe, since the reader may be a thread that is waiting for this one.
static int bytes_write(struct sink *sink, int file, const char *bytes, size_t size)
{
    int patience = sink->stalled ? 0 : PATIENCE_MS;
    while (size) {
        ssize_t written = 0;
        if (has_room(file, size))
            written = write(file, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (written < 0 && errno != EAGAIN && errno != EINTR) {
            return errno;
        } else if (patience-- > 0) {
            system_sleep(MILLISECOND, NULL, 0);
        } else {
            sink->stalled = true;
            return EAGAIN;
        }
    }
    sink->stalled = false;
    return 0;
}

// Whether an earlier writer died in the middle of a line. Our first line would then be joined to that one.
static bool ends_in_cut_line(int file, const char *path)
{
    struct stat status;
    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
        return false;
    int reader = open(path, O_RDONLY | O_CLOEXEC);
    if (reader < 0)
        return false;
    char last = 0;
    bool cut = pread(reader, &last, 1, status.st_size - 1) == 1 && last != '\n';
    close(reader);
    return cut;
}

static int file_write(struct sink *sink, const struct text *text)
{
    int file = open(sink->file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    if (file < 0)
        return errno;
    if (!atomic_exchange(&sink->written, true) && ends_in_cut_line(file, sink->file->path))
        bytes_write(sink, file, "\n", 1);
    int cause = bytes_write(sink, file, text->bytes, text->length);
    sink->written = cause == 0;
    close(file);
    return cause;
}

static int standard_write(struct sink *sink, const struct text *text)
{
    uint64_t file = identity_of(sink->standard);
    if (!file || (file != destinations[sink->standard].given && file != destinations[sink->standard].chosen))
        return EBADF;
    return bytes_write(sink, sink->standard, text->bytes, text->length);
}

static int sink_write(struct sink *sink, const struct text *text)
{
    struct shield shield = shield_raise();
    int cause = sink->file ? file_write(sink, text) : standard_write(sink, text);
    if (cause == EPIPE || cause == EFBIG)
        shield_discard(&shield, cause == EPIPE ? SIGPIPE : SIGXFSZ);
    shield_lower(&shield);
    return cause;
}

// strerror translates, which takes locks and may allocate.
static const char *cause_name(int cause)
{
    static const char *const names[] = {
        [EPERM] = "not permitted",        [ENOENT] = "no such folder",       [EIO] = "input/output error",
        [ENXIO] = "nothing reads it",     [EBADF] = "it is closed",          [EAGAIN] = "it stays full",
        [ENOMEM] = "out of memory",       [EACCES] = "permission denied",    [ENOTDIR] = "no such folder",
        [EISDIR] = "it is a folder",      [EMFILE] = "too many open files",  [EFBIG] = "the file is too large",
        [ENOSPC] = "no space left",       [EROFS] = "read-only file system", [EPIPE] = "nothing reads it",
        [ENAMETOOLONG] = "name too long",
    };
    return (size_t)cause < COUNT(names) && names[cause] ? names[cause] : "system error";
}

// Not inlined, so that its buffer costs a notice's small stack nothing unless a write fails.
__attribute__((noinline)) static void complain(struct sink *sink, int cause, const char *consequence)
{
    if (atomic_exchange(&sink->complained, true))
        return;
    LOCAL_TEXT(message, 256);
    const char *standard = sink->standard == STDOUT_FILENO ? "stdout" : "stderr";
    text_warning_prefix(&message);
    text_print(&message, "cannot write %s %s: %s (errno %d); %s", sink->option,
               sink->file ? sink->file->path : standard, cause_name(cause), cause, consequence);
    text_end_line(&message, 0);
    if (sink == &log_sink || log_sink.standard == STDERR_FILENO || sink_write(&log_sink, &message) != 0)
        sink_write(&console, &message);
}

void output_text(const struct text *text)
{
    if (log_sink.standard != STDERR_FILENO) {
        int cause = sink_write(&log_sink, text);
        if (!cause)
            return;
        complain(&log_sink, cause, "using stderr instead");
    }
    if (sink_write(&console, text) != 0)
        lost++;
}

void output_json(const struct text *line)
{
    int cause = line->cut ? ENOMEM : sink_write(&json_sink, line);
    if (cause)
        complain(&json_sink, cause, "it will lack records");
}
