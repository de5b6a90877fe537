// Which mode suits a machine.
#pragma once

#include "tools/umguard/info/survey.h"

struct recommendation {
    const char *mode;
    const char *reason;
};

// For the deciding device, which has managed memory. `driver_version` is the survey's.
struct recommendation recommendation_for(const struct device *device, int driver_version);
