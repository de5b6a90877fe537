#include "shim/stack/recent.h"

#include <pthread.h>

#include "shim/base/table.h"
#include "shim/stack/python.h"
#include "shim/stack/unwind.h"

// Past either limit, a new stack is unwound each time.
enum { KNOWN_BYTES_LIMIT = 16 * 1024 * 1024, MOST_TRIES = 64 };

enum { KEY_WORDS = 4 };

// A function saves its caller's frame pointer among this many words below its return address.
enum { SAVED_WORDS = 6 };

// A word of the stack that held a return address or a saved frame pointer.
struct mark {
    uint32_t place;   // in words above recent_stack's frame
    uint32_t address; // the low half of its value
};

struct known {
    const struct stack *_Atomic stack; // set last
    size_t count;
    struct mark marks[]; // innermost first
};

// A decision tree of known stacks, kept in a table. The key of a root is the thread, the stack pointer, the caller and
// the fingerprint of the Python frames. If a node's marks do not match, the key of the next node is that node, the
// index of the mark that differed, and the value found there instead. That value is 0 in the key if the next stack has
// no mark in that word, which happens above a frame that realigns the stack.
static struct table tree;

// Counts the marks that match. This never reads beyond the stack: a return address that matches fixes the size of the
// next frame, so the next mark is in a live word. A function that uses alloca has no fixed size, but it has a frame
// pointer, which is a mark too.
static size_t marks_seen(const struct known *known, const uintptr_t *frame)
{
    size_t seen = 0;
    while (seen < known->count && (uint32_t)frame[known->marks[seen].place] == known->marks[seen].address)
        seen++;
    return seen;
}

// Takes the function that returns to address[index], and finds the word in which one of its callees saved its frame
// pointer. NULL if there is none.
static const uintptr_t *saved_pointer(const struct walk *walk, size_t index, const uintptr_t *frame)
{
    for (size_t i = index; walk->framed[index] && i-- > 0 && walk->place[i] > frame;)
        for (const uintptr_t *word = walk->place[i] - 1; word >= frame && word >= walk->place[i] - SAVED_WORDS; word--)
            if (*word == (uintptr_t)(walk->place[index] - 1))
                return word;
    return NULL;
}

// Makes the marks of the walk's first `end` frames, skipping those below `frame`, and returns their number. Returns 0
// if a frame cannot be marked, because it is on another stack or was interrupted by a signal.
static size_t marks_make(struct mark *marks, const struct walk *walk, size_t end, const uintptr_t *frame)
{
    size_t count = 0;
    for (size_t i = 0; i < end; i++) {
        const uintptr_t *place = walk->place[i];
        if (place < frame && !count && walk->address[i] != frame[1])
            continue;
        if (place < frame || place - frame > UINT32_MAX || (uint32_t)*place != (uint32_t)walk->address[i])
            return 0;
        const uintptr_t *saved = saved_pointer(walk, i, frame);
        if (saved)
            marks[count++] = (struct mark){(uint32_t)(saved - frame), (uint32_t)*saved};
        marks[count++] = (struct mark){(uint32_t)(place - frame), (uint32_t)*place};
    }
    return count;
}

// Unwinds, and adds the result to the tree under `key`, unless that is NULL. `differed` is the mark of the parent node
// that did not match, if any.
__attribute__((noinline)) static const struct stack *learn(const uintptr_t *frame, uintptr_t caller, uintptr_t *key,
                                                           const struct mark *differed)
{
    struct walk walk;
    struct trace trace;
    size_t first = unwind_trace(&walk, &trace, caller, false);
    const struct stack *stack = stack_keep(&trace);
    if (!stack || !key || first == walk.depth || tree.bytes > KNOWN_BYTES_LIMIT)
        return stack;

    // Mark one frame more than the trace has: under Python, that is the interpreter's, where the native part ends.
    size_t end = first + trace.depth + 1;
    struct mark marks[2 * WALK_DEPTH];
    size_t count = marks_make(marks, &walk, end < walk.depth ? end : walk.depth, frame);
    if (differed && (key[1] >= count || marks[key[1]].place != differed->place))
        key[2] = 0;
    bool added = false;
    struct known *known =
        count ? table_add(&tree, key, KEY_WORDS, sizeof *known + count * sizeof *marks, &added) : NULL;
    if (added) {
        for (known->count = 0; known->count < count; known->count++)
            known->marks[known->count] = marks[known->count];
        known->stack = stack;
    }
    return stack;
}

__attribute__((noinline)) const struct stack *recent_stack(uintptr_t caller)
{
    const uintptr_t *frame = __builtin_frame_address(0);
    uintptr_t key[KEY_WORDS] = {(uintptr_t)pthread_self(), (uintptr_t)frame, caller, python_fingerprint()};
    const struct known *known = table_find(&tree, key, KEY_WORDS);
    const struct mark *differed = NULL;
    for (int tries = 0; known; tries++) {
        if (!known->stack || tries == MOST_TRIES)
            return learn(frame, caller, NULL, NULL);
        size_t seen = marks_seen(known, frame);
        if (seen == known->count && stack_is_current(known->stack))
            return known->stack;

        differed = seen < known->count ? &known->marks[seen] : NULL;
        key[0] = (uintptr_t)known;
        key[1] = seen;
        key[2] = differed ? (uint32_t)frame[differed->place] : 0;
        known = table_find(&tree, key, KEY_WORDS);
        if (!known)
            known = table_find(&tree, (uintptr_t[KEY_WORDS]){key[0], key[1], 0, key[3]}, KEY_WORDS);
    }
    return learn(frame, caller, key, differed);
}
