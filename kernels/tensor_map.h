// The bytes that a tensor copy reads. A kernel gives only a *tensor map* and the coordinates of a box. NVIDIA does not
// document how a map is laid out, so the host first checks this reading against maps that the driver has made.
//
// Like footprints.h, it is C and CUDA at once.
#pragma once

#include "kernels/footprints.h"

enum { TENSOR_RANKS = 5 };

// Lengths are in elements, and strides in bytes.
struct tensor {
    uint64_t address;
    unsigned rank;
    uint64_t lengths[TENSOR_RANKS], strides[TENSOR_RANKS];
    uint32_t box[TENSOR_RANKS];
};

// False for a map that is interleaved, skips elements, or has elements of less than a byte.
FOOTPRINT_FUNCTION bool tensor_read_map(const uint32_t *words, struct tensor *tensor)
{
    // The size of each type of element, in one hexadecimal digit.
    const uint64_t sizes = 0x28442884421U;
    tensor->address = words[0] | (uint64_t)words[1] << 32;
    tensor->rank = (words[2] >> 4 & 7) + 1;
    tensor->strides[0] = sizes >> 4 * (words[2] >> 7 & 15) & 15;
    tensor->box[0] = (words[13] >> 24) + 1;
    for (unsigned i = 0; i < TENSOR_RANKS; i++)
        tensor->lengths[i] = (uint64_t)words[8 + i] + 1;
    for (unsigned i = 1; i < TENSOR_RANKS; i++) {
        tensor->strides[i] = (words[2 + i] | (uint64_t)(words[7] >> 4 * (i - 1) & 15) << 32) << 4;
        tensor->box[i] = (words[14] >> 8 * (i - 1) & 255) + 1;
    }
    return tensor->rank <= TENSOR_RANKS && tensor->strides[0] && !(words[2] >> 11 & 3) && !(words[13] & 0x7fff);
}

// Notes each row of the box, as far as it lies inside the tensor.
FOOTPRINT_FUNCTION void tensor_note_box(struct footprint_maker maker, const struct tensor *tensor,
                                        const int32_t *corner, unsigned kind)
{
    uint64_t start = tensor->address;
    uint32_t counts[TENSOR_RANKS], rows = 1;
    for (unsigned i = 0; i < TENSOR_RANKS; i++) {
        int64_t first = corner[i] > 0 ? corner[i] : 0, end = (int64_t)corner[i] + tensor->box[i];
        end = end < (int64_t)tensor->lengths[i] ? end : (int64_t)tensor->lengths[i];
        counts[i] = i >= tensor->rank ? 1 : end > first ? (uint32_t)(end - first) : 0;
        start += i < tensor->rank ? (uint64_t)first * tensor->strides[i] : 0;
        rows *= i ? counts[i] : counts[i] > 0;
    }
    for (uint32_t row = 0; row < rows; row++) {
        uint64_t address = start;
        for (uint32_t i = 1, rest = row; i < TENSOR_RANKS; rest /= counts[i++])
            address += rest % counts[i] * tensor->strides[i];
        footprint_note(maker, address, counts[0] * tensor->strides[0], kind);
    }
}
