// The driver's many ways to describe a copy or a fill, as one.
#pragma once

#include "shim/driver/driver.h"
#include "shim/model/claims.h"

// What the call says an end of a copy is.
enum side { SIDE_HOST, SIDE_DEVICE, SIDE_EITHER };

struct end {
    struct shape shape; // it starts at 0 for an array, and has no width when nothing is copied
    enum side side;
};

struct transfer {
    struct end target, source;
    bool source_read_at_once; // before the call returns
};

static inline struct transfer linear(uintptr_t target, enum side to, uintptr_t source, enum side from, size_t size)
{
    return (struct transfer){{shape_of_bytes(target, size), to}, {shape_of_bytes(source, size), from}, false};
}

struct transfer transfer_2d(const struct cu_copy_2d *copy);
struct transfer transfer_3d(const struct cu_copy_3d *copy);

struct shape shape_of_rows(uintptr_t start, size_t width, size_t rows, size_t pitch);

// Whether it lies in host memory that is neither pinned nor managed. Asks the driver, and takes the guard's lock.
bool shape_is_pageable(const struct shape *shape);

// Either `copies`, or `fabric`, or the rest.
struct batch {
    size_t count;
    const struct cu_batch_copy *copies;
    const cu_pointer *targets, *sources;
    const size_t *sizes;
    const struct cu_batch_attributes *attributes;
    const size_t *indices; // for each set of attributes, the first copy that has it
    size_t attribute_count;
    const struct cu_fabric_copy *fabric;
};

struct transfer batch_member(const struct batch *batch, size_t index);
