#include "shim/signal/stand_ins.h"

#include "shim/base/system.h"

// The numbers 0 to 63, in octal.
#define EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_INDEX(X) \
    EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)

static struct {
    stand_in *_Atomic function;
    stand_in_runner *_Atomic runner;
} bindings[64];

#define DEFINE(index)                                                                \
    static void stand_in_##index(uintptr_t first, uintptr_t second, uintptr_t third) \
    {                                                                                \
        bindings[index].runner(first, second, third, bindings[index].function);      \
    }
EACH_INDEX(DEFINE)

#define LIST(index) stand_in_##index,
static stand_in *const stand_ins[COUNT(bindings)] = {EACH_INDEX(LIST)};

void *stand_in_for(void *function, stand_in_runner *runner)
{
    if (stand_in_original(function) != function)
        return function;
    for (size_t i = 0; i < COUNT(bindings); i++) {
        stand_in *bound = NULL;
        if (atomic_compare_exchange_strong(&bindings[i].function, &bound, function))
            bindings[i].runner = runner;
        if (bindings[i].function == function && bindings[i].runner == runner)
            return stand_ins[i];
    }
    return function;
}

bool stand_ins_used_up(void)
{
    return bindings[COUNT(bindings) - 1].function;
}

void *stand_in_original(void *address)
{
    for (size_t i = 0; i < COUNT(bindings) && bindings[i].function; i++)
        if (stand_ins[i] == address)
            return bindings[i].function;
    return address;
}
