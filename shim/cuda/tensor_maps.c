#include "shim/cuda/tensor_maps.h"

#include <string.h>

#include "kernels/tensor_map.h"
#include "shim/guard/device_memory.h"

// A map is aligned to 64 bytes, but a kernel's arguments begin at only 16.
enum { MAP_ALIGNMENT = 16, MAP_WORDS = 16, SMALLEST_ROW = 16 };

bool tensor_maps_read_back(cu_device device, cu_pointer address)
{
    static const uint8_t sizes[] = {1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
    static const uint32_t steps[] = {1, 1, 1, 1, 1};
    bool same = driver.encode_tensor_map && driver_attribute(device, DRV_ATTRIBUTE_TENSOR_MAPS);
    for (int type = 0; same && type < (int)COUNT(sizes); type++) {
        const struct tensor given = {address,
                                     TENSOR_RANKS,
                                     {301, 70001, 11, 13, 17},
                                     {sizes[type], 4112, UINT64_C(1) << 33, UINT64_C(3) << 36, UINT64_C(13) << 36},
                                     {16, 3, 5, 7, 2}};
        struct cu_tensor_map map;
        struct tensor read;
        same = driver.encode_tensor_map(&map, type, given.rank, (void *)address, given.lengths, &given.strides[1],
                                        given.box, steps, 0, 0, 0, 0) == DRV_SUCCESS &&
               tensor_read_map(map.words, &read) && read.address == given.address && read.rank == given.rank &&
               memcmp(read.lengths, given.lengths, sizeof read.lengths) == 0 &&
               memcmp(read.strides, given.strides, sizeof read.strides) == 0 &&
               memcmp(read.box, given.box, sizeof read.box) == 0;
    }
    return same;
}

// False if it has more than three dimensions, or ones that overlap.
static bool shape_of_tensor(const struct tensor *tensor, struct shape *shape)
{
    *shape = shape_of_bytes(tensor->address, tensor->lengths[0] * tensor->strides[0]);
    for (unsigned i = 1; i < tensor->rank; i++) {
        size_t span = shape_end(shape) - shape->start;
        if (tensor->lengths[i] == 1 || !tensor->strides[i])
            continue;
        if (tensor->strides[i] < span || shape->slices > 1 || tensor->lengths[i] > PTRDIFF_MAX / 4 / tensor->strides[i])
            return false;
        *(shape->rows == 1 ? &shape->row_pitch : &shape->slice_pitch) = tensor->strides[i];
        *(shape->rows == 1 ? &shape->rows : &shape->slices) = tensor->lengths[i];
    }
    return true;
}

void tensors_find(struct tensors *found, const char *bytes, size_t size)
{
    for (size_t offset = 0; offset + sizeof(struct cu_tensor_map) <= size; offset += MAP_ALIGNMENT) {
        uint32_t words[MAP_WORDS];
        struct tensor tensor;
        struct shape shape;
        __builtin_memcpy(words, bytes + offset, sizeof words);
        bool is_new = tensor_read_map(words, &tensor) && tensor.rank > 1 &&
                      tensor.box[0] * tensor.strides[0] >= SMALLEST_ROW && shape_of_tensor(&tensor, &shape) &&
                      guard_has_device_block_at(shape.start) && guard_has_device_block_at(shape_end(&shape) - 1);
        for (size_t i = 0; is_new && i < found->count; i++)
            is_new = !shapes_equal(&found->list[i].shape, &shape);
        if (is_new && found->count < MOST_TENSORS)
            found->list[found->count++] = (struct use){.shape = shape};
    }
}
