// Modules and libraries. No image is read: what one holds is whatever sim.h's controls have registered by name.
#pragma once

#include "tools/sim/driver/base.h"
#include "tools/sim/sim.h"

struct parameter {
    size_t offset, size;
};

struct setting {
    bool given;
    int value;
};

struct function {
    char *name;
    umguard_sim_body *body;
    void *user;
    struct parameter *parameters;
    size_t parameter_count;
    bool registered; // or else nothing is known of its parameters
    struct setting settings[CU_FUNC_ATTRIBUTE_MAX];
    CUfunction handle;
    void *owner; // its CUmodule or CUlibrary
    bool in_library;
};

// Takes a CUfunction or a CUkernel, as launches do.
struct function *module_find_function(const void *handle);
