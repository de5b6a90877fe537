#include "shim/cuda/unwatched.h"

// Linux maps nothing below this.
enum { LOWEST_ADDRESS = 4096 };

static bool guarded(uintptr_t address)
{
    struct buffer_facts buffer;
    return guard_buffer_at(address, &buffer);
}

static bool kernels_reach_pageable_memory(void)
{
    enum { UNKNOWN, NO, YES };
    static _Atomic int answer;
    if (answer == UNKNOWN) {
        int devices = 0;
        int reaches = 0;
        driver.device_count(&devices);
        for (cu_device device = 0; device < devices && !reaches; device++)
            driver.device_attribute(&reaches, DRV_ATTRIBUTE_PAGEABLE_ACCESS, device);
        answer = reaches ? YES : NO;
    }
    return answer == YES;
}

bool unwatched_by_copy(uintptr_t address)
{
    return address && !guarded(address) &&
           driver_pointer_attribute(address, DRV_POINTER_MEMORY_TYPE) != DRV_MEMORY_DEVICE;
}

bool unwatched_by_kernel(uintptr_t word)
{
    if (word < LOWEST_ADDRESS || guarded(word))
        return false;
    uint64_t type = driver_pointer_attribute(word, DRV_POINTER_MEMORY_TYPE);
    return type ? type == DRV_MEMORY_HOST : kernels_reach_pageable_memory() && system_mapped(word);
}

bool unwatched_by_arguments(const struct arguments *arguments)
{
    return arguments->unwatched || (!arguments->known && kernels_reach_pageable_memory());
}
