#include "shim/stack/stack.h"

#include <stdatomic.h>
#include <string.h>

#include "shim/base/lasting.h"
#include "shim/base/table.h"
#include "shim/stack/loader_lock.h"
#include "shim/stack/modules.h"

// Launches from a branching recursion can have a new stack every time. Past this limit, they get no stack.
enum { KEPT_BYTES_LIMIT = 64 * 1024 * 1024 };

// From a trace's addresses to its newest stack. Faults have a table of their own, kept[true], so that a flood of
// launches cannot use up their room.
static struct table kept[2];

__attribute__((noinline)) static bool modules_are_same(struct stack *stack, uint64_t loads)
{
    struct module *found[TRACE_DEPTH];
    if (!modules_find(stack->pc, stack->depth, found))
        return true;
    bool current = memcmp(found, stack->modules, stack->depth * sizeof *found) == 0;
    stack->checked = 2 * loads + current;
    return current;
}

bool stack_is_current(const struct stack *stack)
{
    uint64_t loads = loader_loads();
    uint64_t checked = stack->checked;
    return checked / 2 == loads ? checked % 2 : modules_are_same((struct stack *)stack, loads);
}

static struct stack *stack_make(const struct trace *trace, const uintptr_t *kept_pc)
{
    size_t size = sizeof(struct stack) + trace->depth * sizeof(struct module *);
    struct stack *stack = lasting_allocate(size);
    if (!stack)
        return NULL;
    kept[trace->faulted].bytes += size;
    stack->depth = trace->depth;
    stack->python_depth = trace->python_depth;
    stack->faulted = trace->faulted;
    stack->pc = kept_pc;
    uint64_t loads = loader_loads();
    if (modules_find(stack->pc, stack->depth, stack->modules))
        stack->checked = 2 * loads + 1;
    return stack;
}

const struct stack *stack_keep(const struct trace *trace)
{
    size_t words = trace->depth + trace->python_depth;
    struct table *table = &kept[trace->faulted];
    bool full = table->bytes > KEPT_BYTES_LIMIT;
    bool added = false;
    struct stack *_Atomic *newest =
        full ? table_find(table, trace->pc, words) : table_add(table, trace->pc, words, sizeof *newest, &added);
    for (struct stack *seen = newest ? *newest : NULL; newest;) {
        for (const struct stack *stack = seen; stack; stack = stack->older)
            if (stack_is_current(stack))
                return stack;
        struct stack *fresh = full ? NULL : stack_make(trace, table_key(newest));
        if (!fresh)
            break;
        fresh->older = seen;
        if (atomic_compare_exchange_strong(newest, &seen, fresh))
            return fresh;
    }
    return NULL;
}

bool stack_any_kept(void)
{
    return kept[false].bytes || kept[true].bytes;
}
