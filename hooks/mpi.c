// The hooks on MPI. Between ranks on one machine, the receiver reads the sender's memory through the kernel, so nothing
// traps in the sender. umguard therefore checks a send as a read of its buffer. The types of handles differ between MPI
// libraries, but each fits in one word.
#include <errno.h>

#include "hooks/optional.h"
#include "shim/cuda/call.h"
#include "shim/gate/filter.h"
#include "shim/touch/kept.h"
#include "shim/touch/touch.h"

// No call has a buffer after this argument.
enum { LAST_BUFFER = 5 };

static _Atomic(void *) real_type_size, real_type_extent;

// A row of mpi.def.
struct form {
    const char *name;
    size_t parameters;
    int at, peer; // the positions of the count and of the other rank, or 0
    bool collective, large_counts;
};

// The bytes that a send reads. If its datatype has gaps, only the first byte is checked.
static size_t size_of(long count, uintptr_t type)
{
    int (*get_size)(uintptr_t, int *) = real_type_size;
    int (*get_extent)(uintptr_t, intptr_t *, intptr_t *) = real_type_extent;
    int size = 0;
    intptr_t start = 0, extent = 0;
    bool whole = get_size && get_extent && get_size(type, &size) == 0 && get_extent(type, &start, &extent) == 0 &&
                 start == 0 && extent == size;
    return whole ? (size_t)count * (size_t)size : 1;
}

static void check_send(const struct caller *caller, uintptr_t buffer, long count, uintptr_t type)
{
    if (observing_order() && call_is_guarded(caller->address) &&
        driver_pointer_attribute(buffer, DRV_POINTER_MEMORY_TYPE) == DRV_MEMORY_DEVICE && !filter_hits(buffer, 1))
        TELL(EVENT_SHARE, caller);
    if (filter_hits(buffer, 1))
        touch_range(
            &(struct touch){buffer, size_of(count, type), ACCESS_READ, .call = caller->name, .pc = caller->address},
            NULL);
}

static void before_call(const struct form *form, uintptr_t from, const uintptr_t *words)
{
    int error = errno;
    const struct caller caller = {form->name, from};
    // MPICH's MPI_IN_PLACE is -1, and Open MPI's is 1. In both, MPI_PROC_NULL is negative, and a rank is not.
    bool in_place = form->at == 2 && words[0] + 1 <= 2;
    long count = form->large_counts ? (long)words[form->at] : (int)words[form->at];
    bool sends = form->at && count > 0 && !(form->peer && (int)words[form->peer] < 0);
    if (sends)
        check_send(&caller, words[in_place], count, words[form->at + 1]);
    if (!words[0] && (form->collective ? sends : (int)words[1] > 0)) // MPI_BOTTOM: the type holds the addresses
        guard_note_message_buffer(0, NULL);
    for (size_t i = 0; i <= LAST_BUFFER && i < form->parameters; i++)
        if (filter_hits(words[i], 1))
            guard_note_message_buffer(words[i], form->collective ? &caller : NULL);
    errno = error;
}

#define WORDS_3(type) type a, type b, type c
#define WORDS_5(type) WORDS_3(type), type d, type e
#define WORDS_6(type) WORDS_5(type), type f
#define WORDS_7(type) WORDS_6(type), type g
#define WORDS_8(type) WORDS_7(type), type h
#define WORDS_9(type) WORDS_8(type), type i
#define WORDS_10(type) WORDS_9(type), type j
#define WORDS_11(type) WORDS_10(type), type k
#define WORDS_12(type) WORDS_11(type), type l

#define HOOK(symbol, form, words)                                    \
    static _Atomic(void *) real_##symbol;                            \
    static int hook_##symbol(words(uintptr_t))                       \
    {                                                                \
        before_call(&(form), CALLER, (uintptr_t[]){words()});        \
        return ((__typeof__(&hook_##symbol))real_##symbol)(words()); \
    }
// Fortran's bindings call PMPI_Send rather than MPI_Send.
#define BOTH_NAMES(name, count) HOOK(name, form_of_##name, WORDS_##count) HOOK(P##name, form_of_##name, WORDS_##count)
#define FUNCTION(name, count, at, peer, collective, count_type)                                                       \
    static const struct form form_of_##name = {#name, count, at, peer, collective, sizeof(count_type) > sizeof(int)}; \
    BOTH_NAMES(name, count)
#include "hooks/mpi.def"

#undef FUNCTION
#define ROW(symbol) {#symbol, (void *)hook_##symbol, &real_##symbol},
#define FUNCTION(name, ...) ROW(name) ROW(P##name)
static const struct optional_function functions[] = {
    {"PMPI_Type_size", NULL, &real_type_size},
    {"PMPI_Type_get_extent", NULL, &real_type_extent},
#include "hooks/mpi.def"
};

struct optional_library optional_mpi = {.mark = "PMPI_Type_size", .functions = functions, .count = COUNT(functions)};
