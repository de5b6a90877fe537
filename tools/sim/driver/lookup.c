// How a program finds entry points: cuGetProcAddress, and the symbols that a driver of the chosen version exports.
#include <string.h>

#include "tools/sim/driver/machine.h"
#include "tools/sim/unsupported.h"
#include "tools/sim/withdraw.h"

enum { FIRST_PER_THREAD_VERSION = 7000 };

struct entry_point {
    const char *name;
    int version;
    void (*function)(void);
    void (*per_thread)(void);
    int (*stand_in)(void); // for a program that is linked to it, where the driver is too old to have it
};

// Each symbol is declared under a name of our own, since only its address is needed.
#define DECLARE(function, stand_in, symbol)                                                      \
    void function(void) __asm__(symbol);                                                         \
    static int stand_in(void)                                                                    \
    {                                                                                            \
        static atomic_flag told;                                                                 \
        return unsupported_refuse(&told, "driver", symbol, "is newer than UMGUARD_SIM_VERSION"); \
    }
#define CALL(name, suffix, version) DECLARE(symbol_##name##suffix, stand_in_##name##suffix, #name #suffix)
#define STREAM_CALL(name, suffix, version, form)                           \
    DECLARE(symbol_##name##suffix, stand_in_##name##suffix, #name #suffix) \
    void symbol_##name##suffix##form(void) __asm__(#name #suffix #form);
#include "tools/sim/driver/entry_points.h"
#undef CALL
#undef STREAM_CALL

static const struct entry_point entry_points[] = {
#define CALL(name, suffix, version) {#name, version, symbol_##name##suffix, NULL, stand_in_##name##suffix},
#define STREAM_CALL(name, suffix, version, form) \
    {#name, version, symbol_##name##suffix, symbol_##name##suffix##form, stand_in_##name##suffix},
#include "tools/sim/driver/entry_points.h"
    {0},
};

__attribute__((constructor)) static void load(void)
{
    machine_read();
    for (const struct entry_point *entry = entry_points; entry->name; entry++) {
        if (entry->version > machine.version) {
            withdraw(entry->function, entry->stand_in);
            withdraw(entry->per_thread, entry->stand_in);
        }
    }
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    REQUIRE(name && function && version <= machine.version && flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    bool per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM && version >= FIRST_PER_THREAD_VERSION;
    CUdriverProcAddressQueryResult outcome = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    *function = NULL;
    for (const struct entry_point *entry = entry_points; entry->name; entry++) {
        if (entry->version > machine.version || strcmp(entry->name, name) != 0)
            continue;
        if (entry->version <= version)
            *function = (void *)(per_thread && entry->per_thread ? entry->per_thread : entry->function);
        outcome = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    // A call that is not simulated is found too, so that it can name itself if the program goes on to use it.
    for (const struct declared_call *call = declared_calls; call->name && !*function; call++) {
        if (call->version > machine.version || strcmp(call->name, name) != 0)
            continue;
        if (call->version <= version)
            *function = (void *)call->function;
        outcome = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (status)
        *status = outcome;
    return CUDA_SUCCESS;
}

#undef cuGetProcAddress

UNDECLARED(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags))
{
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}
