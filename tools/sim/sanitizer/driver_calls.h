// What the simulated driver exports for the simulated Sanitizer API. Each function is the API's call of like name, and
// takes the driver's lock itself. None needs cuInit.
#pragma once

#include <stdbool.h>

#include "shim/driver/sanitizer_abi.h"

// The results that umguard does not tell apart.
enum {
    SAN_ERROR_INVALID_CONTEXT = 3,
    SAN_ERROR_INVALID_DOMAIN = 4,
    SAN_ERROR_INVALID_CALLBACK = 5,
    SAN_ERROR_INVALID_OPERATION = 6,
};

san_result umguard_sim_san_subscribe(void **handle, san_callback *callback, void *data);
san_result umguard_sim_san_unsubscribe(const void *handle);
san_result umguard_sim_san_enable(bool enable, const void *handle, int domain, uint32_t id);
san_result umguard_sim_san_add_patches(const void *image, cu_context handle);
san_result umguard_sim_san_choose_patch(int instruction, cu_module module, const char *name);
san_result umguard_sim_san_set_patched(cu_module module, bool patched);
san_result umguard_sim_san_set_launch_data(const void *handle, cu_function function, const void *stream_handle,
                                           const void *data);

// Whether this thread is in a callback that another callback has caused.
bool umguard_sim_san_is_recursive(void);

// Whether the environment asks for a version before 13.2.
bool umguard_sim_san_is_old(void);
