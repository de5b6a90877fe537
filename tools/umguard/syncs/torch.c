#include "tools/umguard/syncs/torch.h"

#include <string.h>

bool torch_allocator_polls(const json_t *stack)
{
    size_t index = 0;
    const json_t *frame = NULL;
    json_array_foreach(json_object_get(stack, "frames"), index, frame) {
        const char *function = text_in(frame, "function");
        if (function && (strstr(function, "CachingHostAllocator") || strstr(function, "CUDACachingAllocator")))
            return true;
    }
    return false;
}

bool torch_fills_new_tensor(const json_t *stack)
{
    return text_in(stack, "library") && strcmp(text_in(stack, "library"), "pin_memory") == 0;
}
