// MPI's sends. On one machine the receiving rank reads the sender's memory through the kernel, and the sender makes no
// touch at all. So the send counts as one. Handles differ between MPI libraries, but each is passed as one word.
#include "hooks/optional.h"
#include "shim/cuda/call.h"
#include "shim/gate/filter.h"

static _Atomic(void *) real_type_size, real_type_extent;

// Of a message with gaps, only the first byte is known to be part.
static size_t size_of(int count, uintptr_t type)
{
    int (*get_size)(uintptr_t, int *) = real_type_size;
    int (*get_extent)(uintptr_t, intptr_t *, intptr_t *) = real_type_extent;
    int size = 0;
    intptr_t start = 0, extent = 0;
    bool whole = get_size && get_extent && get_size(type, &size) == 0 && get_extent(type, &start, &extent) == 0 &&
                 start == 0 && extent == size;
    return whole ? (size_t)count * (size_t)size : 1;
}

static void check(const struct caller *caller, uintptr_t buffer, int count, uintptr_t type)
{
    if (UNLIKELY(act_observer) && call_is_guarded(caller->address) && count > 0 &&
        driver_pointer_attribute(buffer, DRV_POINTER_MEMORY_TYPE) == DRV_MEMORY_DEVICE && !filter_hits(buffer, 1))
        TELL_ACT(ACT_SHARE, caller);
    if (count <= 0 || !filter_hits(buffer, 1) || !guard_running())
        return;
    size_t size = size_of(count, type);
    touch_range(&(struct touch){buffer, size, ACCESS_READ, .call = caller->name, .pc = caller->address}, NULL);
    guard_send((struct extent){buffer, buffer + size});
}

// Which bytes the others read depends on the ranks and on the library's algorithm. False if that does not matter.
static bool begin_collective(const struct caller *caller, const uintptr_t *words)
{
    enum { LAST_BUFFER = 4 };
    if (!guard_running() || (options.watch == WATCH_MANAGED && !guard_status.observed))
        return false;
    bool guarded = false;
    for (size_t i = 0; i <= LAST_BUFFER; i++) {
        guarded |= filter_hits(words[i], 1);
        // An observer would not hear of the loads.
        struct use use = {.by_kernel = true};
        if (guard_status.observed)
            touch_range(&(struct touch){words[i], 1, ACCESS_READ, caller->name, caller->address, .unsure = true}, &use);
        touch_end(&use);
    }
    if (guarded)
        guard_begin_collective();
    return guarded;
}

// Returns whether guard_end_collective must follow the call.
static bool before_call(const struct caller *caller, int at, bool collective, const uintptr_t *words)
{
    bool in_place = at == 2 && words[0] + 1 <= 2; // MPICH's MPI_IN_PLACE is -1, and Open MPI's is 1
    if (at)
        check(caller, words[in_place], (int)words[at], words[at + 1]);
    return collective && begin_collective(caller, words);
}

#define WORDS_5(type) type a, type b, type c, type d, type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j
#define WORDS_12(type) WORDS_10(type), type k, type l

#define HOOK(symbol, name, words, at, collective)                                                          \
    static _Atomic(void *) real_##symbol;                                                                  \
    static int hook_##symbol(words(uintptr_t))                                                             \
    {                                                                                                      \
        bool began = before_call(&(struct caller){#name, CALLER}, at, collective, (uintptr_t[]){words()}); \
        int result = ((__typeof__(&hook_##symbol))real_##symbol)(words());                                 \
        if (began)                                                                                         \
            guard_end_collective();                                                                        \
        return result;                                                                                     \
    }
// Fortran's bindings call the second name.
#define BOTH_NAMES(name, count, at, collective) \
    HOOK(name, name, WORDS_##count, at, collective) HOOK(P##name, name, WORDS_##count, at, collective)
#define SEND(name, count) BOTH_NAMES(name, count, 1, false)
#define COLLECTIVE(name, count, at) BOTH_NAMES(name, count, at, true)
#include "hooks/mpi.def"

#undef HOOK
#define HOOK(symbol, ...) {#symbol, (void *)hook_##symbol, &real_##symbol},
static const struct optional_function functions[] = {
    {"PMPI_Type_size", NULL, &real_type_size},
    {"PMPI_Type_get_extent", NULL, &real_type_extent},
#include "hooks/mpi.def"
};

struct optional_library optional_mpi = {.mark = "PMPI_Type_size", .functions = functions, .count = COUNT(functions)};
