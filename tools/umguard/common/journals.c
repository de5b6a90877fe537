#include "tools/umguard/common/journals.h"

#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shim/base/map.h"
#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/printable.h"

// A journal may be far larger than the memory that the command should take, so it keeps only this much mapped in.
enum { WINDOW = 8 << 20 };

struct journal {
    const struct journal_entry *entries;
    size_t count;
    struct map texts; // by id
    struct pool *pool;
};

// The index of the next entry.
static size_t after(const struct journal *journal, size_t at)
{
    const struct journal_entry *entry = &journal->entries[at];
    size_t next = at + 1;
    // The program may have scribbled on the mapping.
    if (entry->kind == ENTRY_TEXT)
        next = entry->size / sizeof *entry < journal->count ? next + units_for(entry->size, sizeof *entry) : SIZE_MAX;
    if (at / (WINDOW / sizeof *entry) != next / (WINDOW / sizeof *entry))
        madvise((void *)journal->entries, journal->count * sizeof *entry, MADV_DONTNEED);
    return next;
}

static void read_texts(struct journal *journal)
{
    for (size_t at = 0; at < journal->count; at = after(journal, at)) {
        const struct journal_entry *entry = &journal->entries[at];
        if (entry->kind != ENTRY_TEXT || after(journal, at) > journal->count || !entry->key ||
            map_get(&journal->texts, entry->key))
            continue;
        char *text = command_need_memory(strndup((const char *)(entry + 1), entry->size));
        if (!map_put(&journal->texts, journal->pool, entry->key, printable_copy(text)))
            command_need_memory(NULL);
        free(text);
    }
}

static const char *text_of(const struct journal *journal, uint64_t id)
{
    return id ? map_get(&journal->texts, id) : NULL;
}

static int replay(struct journal *journal, journal_taker *take, void *context)
{
    static const struct journal_entry damage = {.kind = ENTRY_GAP};
    int error = 0;
    read_texts(journal);
    for (size_t at = 0; at < journal->count; at = after(journal, at)) {
        const struct journal_entry *entry = journal->entries[at].kind > ENTRY_GAP ? &damage : &journal->entries[at];
        if (entry->kind == ENTRY_GAP && entry->key)
            error = (int)entry->key;
        if (entry->kind != ENTRY_NONE)
            take(context, &(struct journal_event){entry, (json_int_t)journal->entries->key,
                                                  text_of(journal, entry->name), text_of(journal, entry->stack)});
    }
    take(context, NULL);
    MAP_EACH(slot, &journal->texts)
        free(slot->value);
    map_clear(&journal->texts, journal->pool);
    return error;
}

static int read_file(const char *path, journal_taker *take, void *context)
{
    static struct pool pool;
    struct stat status = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return errno;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    // A file with no first entry is one that its process had no room to fill.
    if (memory == MAP_FAILED)
        return size ? ENOMEM : ENOSPC;
    struct journal journal = {memory, size / sizeof *journal.entries, .pool = &pool};
    bool started = journal.count && journal.entries->kind == ENTRY_EVENT && journal.entries->event == EVENT_START;
    int error = started ? replay(&journal, take, context) : ENOSPC;
    munmap(memory, size);
    return error;
}

static int is_journal(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

char *journals_make_folder(const char *variable)
{
    // An installation without its library must fail before there is a folder to leave behind.
    free(parts_find_library());
    char *folder = command_format("%s/umguard-journals-XXXXXX", parts_temporary_folder());
    if (!mkdtemp(folder))
        err(STATUS_UNGUARDED, "cannot create a folder in %s", parts_temporary_folder());
    environment_set(variable, folder);
    return folder;
}

int journals_read(const char *folder, journal_taker *take, void *context)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_journal, alphasort);
    int last_error = count < 0 ? errno : 0;
    for (int i = 0; i < count; i++) {
        char *path = command_format("%s/%s", folder, names[i]->d_name);
        int error = read_file(path, take, context);
        last_error = error ? error : last_error;
        free(path);
        free(names[i]);
    }
    free(names);
    return last_error;
}

void journals_tell_of_gap(int error)
{
    if (error)
        printable_warn("part of the run could not be recorded in %s: %s. Set TMPDIR to a folder with more room, or "
                       "make the run shorter",
                       parts_temporary_folder(), strerror(error));
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void journals_remove(const char *folder)
{
    nftw(folder, remove_one, 1, FTW_DEPTH | FTW_PHYS);
}
