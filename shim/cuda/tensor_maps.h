// The tensor maps among a kernel's arguments: see kernels/tensor_map.h. Called without the guard's lock.
#pragma once

#include "shim/cuda/call.h"

enum { MOST_TENSORS = 8 };

// No two are the same.
struct tensors {
    size_t count;
    struct use list[MOST_TENSORS];
};

// Whether maps that the driver makes read back as they were given. `address` is any in the device's memory.
bool tensor_maps_read_back(cu_device device, cu_pointer address);

// Adds the tensor of each map among these bytes of a kernel's arguments.
void tensors_find(struct tensors *found, const char *bytes, size_t size);
