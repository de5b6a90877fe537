// How a program finds entry points: cuGetProcAddress, and the symbols that a driver of the chosen version exports.
#include <string.h>

#include "tools/sim/driver/machine.h"
#include "tools/sim/withdraw.h"

enum { FIRST_PER_THREAD_VERSION = 7000 };

struct entry_point {
    const char *name;
    int version;
    void (*function)(void);
    void (*per_thread)(void);
};

// Each symbol is declared under a name of our own, since only its address is needed.
#define CALL(name, suffix, version) void symbol_##name##suffix(void) __asm__(#name #suffix);
#define STREAM_CALL(name, suffix, version, form)             \
    void symbol_##name##suffix(void) __asm__(#name #suffix); \
    void symbol_##name##suffix##form(void) __asm__(#name #suffix #form);
#include "tools/sim/driver/entry_points.h"
#undef CALL
#undef STREAM_CALL

static const struct entry_point entry_points[] = {
#define CALL(name, suffix, version) {#name, version, symbol_##name##suffix, NULL},
#define STREAM_CALL(name, suffix, version, form) {#name, version, symbol_##name##suffix, symbol_##name##suffix##form},
#include "tools/sim/driver/entry_points.h"
    {0},
};

__attribute__((constructor)) static void load(void)
{
    machine_read();
    for (const struct entry_point *entry = entry_points; entry->name; entry++) {
        if (entry->version > machine.version) {
            withdraw(entry->function);
            withdraw(entry->per_thread);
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
    if (status)
        *status = outcome;
    return CUDA_SUCCESS;
}

#undef cuGetProcAddress

UNDECLARED(cuGetProcAddress, (const char *name, void **function, int version, cuuint64_t flags))
{
    return cuGetProcAddress_v2(name, function, version, flags, NULL);
}
