// The entry points of libsanitizer-public.so. As with NVIDIA's, the driver does the work.
#include "tools/sim/sanitizer/driver_calls.h"
#include "tools/sim/withdraw.h"

#define DECLARE(member, symbol, parameters) san_result symbol parameters;
SANITIZER_CALLS(DECLARE)

san_result sanitizerUnsubscribe(void *subscriber);

__attribute__((constructor)) static void load(void)
{
    if (umguard_sim_san_is_old())
        withdraw((void (*)(void))sanitizerIsInsideRecursiveCallback, NULL);
}

san_result sanitizerGetResultString(san_result result, const char **text)
{
    static const char *const texts[] = {
        [SAN_SUCCESS] = "SANITIZER_SUCCESS",
        [SAN_ERROR_INVALID_PARAMETER] = "SANITIZER_ERROR_INVALID_PARAMETER",
        [SAN_ERROR_INVALID_CONTEXT] = "SANITIZER_ERROR_INVALID_CONTEXT",
        [SAN_ERROR_INVALID_DOMAIN] = "SANITIZER_ERROR_INVALID_DOMAIN_ID",
        [SAN_ERROR_INVALID_CALLBACK] = "SANITIZER_ERROR_INVALID_CALLBACK_ID",
        [SAN_ERROR_INVALID_OPERATION] = "SANITIZER_ERROR_INVALID_OPERATION",
        [SAN_ERROR_MAX_LIMIT_REACHED] = "SANITIZER_ERROR_MAX_LIMIT_REACHED",
    };
    if (!text || (size_t)result >= sizeof texts / sizeof *texts || !texts[result])
        return SAN_ERROR_INVALID_PARAMETER;
    *text = texts[result];
    return SAN_SUCCESS;
}

san_result sanitizerSubscribe(void **subscriber, san_callback *callback, void *data)
{
    return umguard_sim_san_subscribe(subscriber, callback, data);
}

san_result sanitizerUnsubscribe(void *subscriber)
{
    return umguard_sim_san_unsubscribe(subscriber);
}

san_result sanitizerEnableCallback(uint32_t enable, void *subscriber, int domain, uint32_t id)
{
    return umguard_sim_san_enable(enable, subscriber, domain, id);
}

san_result sanitizerAddPatches(const void *image, cu_context context)
{
    return umguard_sim_san_add_patches(image, context);
}

san_result sanitizerPatchInstructions(int instruction, cu_module module, const char *name)
{
    return umguard_sim_san_choose_patch(instruction, module, name);
}

san_result sanitizerPatchModule(cu_module module)
{
    return umguard_sim_san_set_patched(module, true);
}

san_result sanitizerUnpatchModule(cu_module module)
{
    return umguard_sim_san_set_patched(module, false);
}

san_result sanitizerSetLaunchCallbackData(void *launch, cu_function function, void *stream_handle, const void *data)
{
    return umguard_sim_san_set_launch_data(launch, function, stream_handle, data);
}

san_result sanitizerIsInsideRecursiveCallback(uint32_t *inside)
{
    if (!inside)
        return SAN_ERROR_INVALID_PARAMETER;
    *inside = umguard_sim_san_is_recursive();
    return SAN_SUCCESS;
}
