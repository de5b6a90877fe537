// The unwinder is a private copy of libgcc's, which never calls malloc. The shared libgcc calls it once a JIT compiler
// has registered code, and libunwind calls it on each thread's first use.
#include "shim/stack/unwind.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unwind.h>

#include "shim/base/system.h"
#include "shim/signal/fault.h"
#include "shim/stack/loader_lock.h"
#include "shim/stack/python.h"

#ifdef __x86_64__
enum { FRAME_POINTER = 6 }; // as DWARF numbers the registers
#else
enum { FRAME_POINTER = 29 };
#endif

// If the frame pointer's register points further up the stack than this, it holds some other value.
enum { LARGEST_GUESSED_FRAME = 64 * 1024 };

// The frame that was seen last.
struct cursor {
    struct walk *walk;
    uintptr_t address;
    const uintptr_t *bottom;  // its lowest word
    const uintptr_t *pointer; // its frame pointer, if it keeps one: points to the caller's, and then the return address
};

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *context, void *unused)
{
    (void)context, (void)unused;
    return _URC_NORMAL_STOP;
}

void unwind_load(void)
{
    int saved_errno = errno;
    loader_lock_find();
    python_find();
    // The first walk fills a table under pthread_once.
    _Unwind_Backtrace(stop_at_once, NULL);
    errno = saved_errno;
}

// Where the return address of the cursor's frame lies, given where that frame ends.
static const uintptr_t *return_place(const struct cursor *cursor, const uintptr_t *top)
{
#ifdef __x86_64__
    (void)cursor;
    return top - 1;
#else
    return cursor->pointer >= cursor->bottom && cursor->pointer < top - 1 ? cursor->pointer + 1 : NULL;
#endif
}

static _Unwind_Reason_Code frame_note(struct _Unwind_Context *context, void *argument)
{
    struct cursor *cursor = argument;
    struct walk *walk = cursor->walk;
    int interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    const uintptr_t *bottom = (const uintptr_t *)_Unwind_GetCFA(context);
    if (address) {
        const uintptr_t *place = walk->depth && !interrupted ? return_place(cursor, bottom) : NULL;
        walk->place[walk->depth] = place;
        walk->framed[walk->depth] = place && place - 1 == cursor->pointer;
        walk->address[walk->depth++] = address;
    }
    *cursor = (struct cursor){walk, address, bottom, (const uintptr_t *)_Unwind_GetGR(context, FRAME_POINTER)};
    return walk->depth < WALK_DEPTH ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

// rt_sigprocmask reads the new mask before it checks `how`, so it gives EINVAL if the word is readable, else EFAULT.
static bool is_readable(const uintptr_t *word)
{
    return system_call(SYS_rt_sigprocmask, -1, word, NULL, sizeof *word) == -EINVAL;
}

// libgcc stops at a function with no unwind table. Such code often keeps frame pointers.
static void frame_pointers_follow(struct walk *walk, const uintptr_t *bottom, const uintptr_t *pointer)
{
    while (walk->depth < WALK_DEPTH && (uintptr_t)pointer - (uintptr_t)bottom < LARGEST_GUESSED_FRAME &&
           (uintptr_t)pointer % 16 == 0 && is_readable(pointer) && pointer[1]) {
        walk->place[walk->depth] = pointer + 1;
        walk->framed[walk->depth] = true;
        walk->address[walk->depth++] = pointer[1];
        bottom = pointer + 2;
        pointer = (const uintptr_t *)*pointer;
    }
}

static void tables_follow(void *cursor)
{
    _Unwind_Backtrace(frame_note, cursor);
}

size_t unwind_trace(struct walk *walk, struct trace *trace, uintptr_t innermost, bool faulted)
{
    int saved_errno = errno;
    struct cursor cursor = {.walk = walk};
    walk->depth = 0;
    // A coroutine's stack may have nothing that marks its end, and libgcc then reads on until it faults.
    if (loader_lock_is_free())
        faults_try(tables_follow, &cursor);
    if (cursor.address)
        frame_pointers_follow(walk, cursor.bottom, cursor.pointer);

    size_t first = 0;
    while (first < walk->depth && walk->address[first] != innermost)
        first++;
    trace->faulted = faulted;
    trace->pc[0] = innermost;
    for (trace->depth = 1; first + trace->depth < walk->depth && trace->depth < TRACE_DEPTH; trace->depth++)
        trace->pc[trace->depth] = walk->address[first + trace->depth];
    python_capture(trace);
    errno = saved_errno;
    return first;
}

void trace_capture(struct trace *trace, uintptr_t innermost, bool faulted)
{
    struct walk walk;
    unwind_trace(&walk, trace, innermost, faulted);
}
