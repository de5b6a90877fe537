#include "shim/cuda/transfer.h"

#include "shim/guard/device_memory.h"

// The driver refuses rows or slices that overlap, so those count as nothing.
static struct shape tidy(struct shape shape)
{
    if (!shape.rows || !shape.slices || (shape.start && shape.rows > 1 && shape.row_pitch < shape.width) ||
        (shape.start && shape.slices > 1 && shape.slice_pitch < (shape.rows - 1) * shape.row_pitch + shape.width))
        return shape_of_bytes(shape.start, 0);
    return shape;
}

struct shape shape_of_rows(uintptr_t start, size_t width, size_t rows, size_t pitch)
{
    return tidy((struct shape){start, width, rows, pitch, 1, 0});
}

// The driver does not know of memory that a graph allocates, until that graph is launched.
bool shape_is_pageable(const struct shape *shape)
{
    return shape->width && shape->start && !driver_pointer_attribute(shape->start, DRV_POINTER_MEMORY_TYPE) &&
           !guard_has_device_block_at(shape->start);
}

static struct end end_3d(const struct cu_side_3d *side, const struct cu_copy_3d *copy)
{
    struct shape shape = {0, copy->width, copy->height, side->pitch, copy->depth, side->pitch * side->height};
    if (side->type != DRV_MEMORY_ARRAY)
        shape.start = (side->type == DRV_MEMORY_HOST ? (uintptr_t)side->host : side->device) +
                      side->z * shape.slice_pitch + side->y * side->pitch + side->x;
    return (struct end){tidy(shape), side->type == DRV_MEMORY_HOST      ? SIDE_HOST
                                     : side->type == DRV_MEMORY_UNIFIED ? SIDE_EITHER
                                                                        : SIDE_DEVICE};
}

struct transfer transfer_3d(const struct cu_copy_3d *copy)
{
    return copy ? (struct transfer){end_3d(&copy->target, copy), end_3d(&copy->source, copy), false}
                : (struct transfer){0};
}

static struct cu_side_3d side_of_2d(const struct cu_side_2d *side)
{
    return (struct cu_side_3d){.x = side->x,
                               .y = side->y,
                               .type = side->type,
                               .host = side->host,
                               .device = side->device,
                               .pitch = side->pitch};
}

struct transfer transfer_2d(const struct cu_copy_2d *copy)
{
    if (!copy)
        return (struct transfer){0};
    return transfer_3d(
        &(struct cu_copy_3d){side_of_2d(&copy->source), side_of_2d(&copy->target), copy->width, copy->height, 1});
}

// A batch counts in the elements of the array that takes part, if one does. 0 for a packed or compressed format.
static size_t element_size(const struct cu_batch_copy *copy)
{
    static const uint8_t sizes[] = {
        [0x1] = 1, [0x2] = 2, [0x3] = 4, [0x8] = 1, [0x9] = 2, [0xa] = 4, [0x10] = 2, [0x20] = 4};
    const struct cu_batch_side *side = copy->source.type != DRV_OPERAND_POINTER ? &copy->source : &copy->target;
    struct cu_array_shape array;
    if (side->type == DRV_OPERAND_POINTER)
        return 1;
    bool known = driver.array_shape && driver.array_shape(&array, side->array) == DRV_SUCCESS &&
                 (size_t)array.format < sizeof sizes;
    return known ? sizes[array.format] * array.channels : 0;
}

static struct end batch_end(const struct cu_batch_side *side, const struct cu_batch_copy *copy, size_t element)
{
    if (side->type != DRV_OPERAND_POINTER || !element)
        return side->type == DRV_OPERAND_POINTER ? (struct end){shape_of_bytes(side->pointer, 1), SIDE_EITHER}
                                                 : (struct end){shape_of_bytes(0, copy->width), SIDE_DEVICE};
    size_t pitch = (side->row_length ? side->row_length : copy->width) * element;
    return (struct end){tidy((struct shape){side->pointer, copy->width * element, copy->height, pitch, copy->depth,
                                            pitch * (side->height ? side->height : copy->height)}),
                        SIDE_EITHER};
}

// What is no pointer is an endpoint of the fabric, which the host cannot touch.
static struct end fabric_end(const struct cu_fabric_side *side, size_t size)
{
    return side->type == DRV_OPERAND_POINTER ? (struct end){shape_of_bytes(side->pointer, size), SIDE_EITHER}
                                             : (struct end){shape_of_bytes(0, size), SIDE_DEVICE};
}

struct transfer batch_member(const struct batch *batch, size_t index)
{
    if (batch->fabric) {
        const struct cu_fabric_copy *copy = &batch->fabric[index];
        return (struct transfer){fabric_end(&copy->target, copy->size), fabric_end(&copy->source, copy->size), false};
    }
    if (batch->copies) {
        const struct cu_batch_copy *copy = &batch->copies[index];
        size_t element = element_size(copy);
        return (struct transfer){batch_end(&copy->target, copy, element), batch_end(&copy->source, copy, element),
                                 copy->order == DRV_SOURCE_READ_DURING_CALL};
    }
    struct transfer transfer =
        linear(batch->targets[index], SIDE_EITHER, batch->sources[index], SIDE_EITHER, batch->sizes[index]);
    size_t low = 0;
    for (size_t high = batch->attributes && batch->indices ? batch->attribute_count : 0; high > low + 1;) {
        size_t middle = (low + high) / 2;
        *(batch->indices[middle] <= index ? &low : &high) = middle;
    }
    transfer.source_read_at_once =
        batch->attributes && batch->attribute_count && batch->attributes[low].order == DRV_SOURCE_READ_DURING_CALL;
    return transfer;
}
