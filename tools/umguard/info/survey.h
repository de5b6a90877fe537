// What the driver says about itself and its devices. It creates no context and allocates nothing on a GPU.
#pragma once

#include <stdbool.h>

enum level { LEVEL_NONE, LEVEL_LIMITED, LEVEL_FULL, LEVEL_HMM, LEVEL_ATS };

enum trait {
    TRAIT_MANAGED,
    TRAIT_CONCURRENT,
    TRAIT_PAGEABLE,
    TRAIT_HOST_PAGE_TABLES,
    TRAIT_DIRECT_ACCESS,
    TRAIT_INTEGRATED,
    TRAIT_COUNT,
};

struct device {
    char name[256];
    int major; // of the compute capability
    int minor;
    int traits[TRAIT_COUNT];
    enum level level;
};

struct survey {
    int version; // 1000 * major + 10 * minor; 0 without a driver
    bool simulated;
    char *problem; // why there is no driver or no device, else NULL
    int device_count;
    struct device *devices;
};

void survey_take(struct survey *survey);
void survey_free(struct survey *survey);

// As cudaDeviceProp spells it.
const char *survey_trait_name(enum trait trait);

// Whether some device uses the host's page tables, which rules the pinned gate out.
bool survey_obeys_mprotect(const struct survey *survey);

// The device that decides the gate: the first limited one, else the first with managed memory, else NULL.
const struct device *survey_deciding_device(const struct survey *survey);
