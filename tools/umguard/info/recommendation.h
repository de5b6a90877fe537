// Which mode suits a machine.
#pragma once

#include "tools/umguard/info/survey.h"

struct recommendation {
    const char *mode;
    const char *reason;
};

// For the deciding device, which has managed memory.
struct recommendation recommendation_for(const struct device *device);
