#include "tools/umguard/common/journals.h"

#include <dirent.h>
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/printable.h"

struct journal {
    const struct journal_entry *entries;
    size_t count;
};

static size_t after(struct journal journal, size_t at)
{
    const struct journal_entry *entry = &journal.entries[at];
    if (entry->kind != ENTRY_TEXT)
        return at + 1;
    // The program may have scribbled on the mapping.
    return entry->size / sizeof *entry < journal.count ? at + 1 + units_for(entry->size, sizeof *entry) : SIZE_MAX;
}

static json_t *read_texts(struct journal journal)
{
    json_t *texts = command_need_memory(json_object());
    for (size_t at = 0; at < journal.count; at = after(journal, at)) {
        const struct journal_entry *entry = &journal.entries[at];
        if (entry->kind != ENTRY_TEXT || after(journal, at) > journal.count)
            continue;
        char *id = command_format("%lx", entry->key);
        char *text = command_need_memory(strndup((const char *)(entry + 1), entry->size));
        char *printable = printable_copy(text);
        json_object_set_new(texts, id, json_string(printable));
        free(printable);
        free(text);
        free(id);
    }
    return texts;
}

static const char *text_of(const json_t *texts, uint64_t id)
{
    if (!id)
        return NULL;
    char key[17];
    snprintf(key, sizeof key, "%lx", id);
    return json_string_value(json_object_get(texts, key));
}

static void replay(struct journal journal, journal_taker *take, void *context)
{
    static const struct journal_entry gap = {.kind = ENTRY_GAP};
    json_t *texts = read_texts(journal);
    for (size_t at = 0; at < journal.count; at = after(journal, at)) {
        const struct journal_entry *entry = &journal.entries[at];
        if (entry->kind > ENTRY_GAP)
            entry = &gap;
        if (entry->kind != ENTRY_NONE)
            take(context, &(struct journal_event){entry, (json_int_t)journal.entries->key, text_of(texts, entry->name),
                                                  text_of(texts, entry->stack)});
    }
    take(context, NULL);
    json_decref(texts);
}

// False if the file cannot be read, or its process could not write the first entry.
static bool read_file(const char *path, journal_taker *take, void *context)
{
    struct stat status = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = file >= 0 && fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    if (file >= 0)
        close(file);
    if (memory == MAP_FAILED)
        return false;
    struct journal journal = {memory, size / sizeof *journal.entries};
    bool started = journal.count && journal.entries->kind == ENTRY_EVENT && journal.entries->event == EVENT_START;
    if (started)
        replay(journal, take, context);
    munmap(memory, size);
    return started;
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

bool journals_read(const char *folder, journal_taker *take, void *context)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_journal, alphasort);
    if (count < 0)
        warn("cannot read %s", folder);
    bool whole = count >= 0;
    for (int i = 0; i < count; i++) {
        char *path = command_format("%s/%s", folder, names[i]->d_name);
        whole &= read_file(path, take, context);
        unlink(path);
        free(path);
        free(names[i]);
    }
    free(names);
    rmdir(folder);
    return whole;
}
