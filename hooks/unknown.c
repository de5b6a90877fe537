#include "hooks/unknown.h"

#include <stdio.h>
#include <string.h>

#include "hooks/trampoline.h"
#include "shim/cuda/call.h"

struct unknown {
    void *_Atomic function;
    char label[96];
    atomic_flag told;
};

// clang-format off
#define STAND_INS(X) \
    X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11) X(12) X(13) X(14) X(15) \
    X(16) X(17) X(18) X(19) X(20) X(21) X(22) X(23) X(24) X(25) X(26) X(27) X(28) X(29) X(30) X(31)
// clang-format on

static struct unknown unknowns[32];

#define DEFINE(index)                                               \
    ROUTE void *route_unknown_##index(void)                         \
    {                                                               \
        call_unknown(unknowns[index].label, &unknowns[index].told); \
        return unknowns[index].function;                            \
    }                                                               \
    HIDDEN_TRAMPOLINE(unknown_stand_in_##index, route_unknown_##index);
STAND_INS(DEFINE)

#define LIST(index) (void *)unknown_stand_in_##index,
static void *const stand_ins[COUNT(unknowns)] = {STAND_INS(LIST)};

bool unknown_matters(const char *name)
{
    static const char *const parts[] = {"cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset", "Synchronize"};
    for (size_t i = 0; i < COUNT(parts); i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

void *unknown_wrap(const char *name, int version, void *function)
{
    struct unknown overflow = {0};
    struct unknown *unknown = &overflow;
    for (size_t i = 0; i < COUNT(unknowns) && unknown == &overflow; i++) {
        void *taken = NULL;
        if (atomic_compare_exchange_strong(&unknowns[i].function, &taken, function))
            unknown = &unknowns[i];
        else if (taken == function)
            return stand_ins[i];
    }
    (void)snprintf(unknown->label, sizeof unknown->label, version ? "%s at version %d" : "%s", name, version);
    if (unknown != &overflow)
        return stand_ins[unknown - unknowns];
    call_unknown(unknown->label, &unknown->told);
    return function;
}
