// tensor_note_box of kernels/tensor_map.h, against a walk over each element of the box.
#include "kernels/tensor_map.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "tests/rules/seeds.h"

enum { BASE = 1 << 20, SPAN = 1 << 18, LAUNCH = 5 };

static struct tensor random_tensor(uint64_t *random)
{
    struct tensor tensor = {.address = BASE, .rank = 1 + (unsigned)random_below(random, TENSOR_RANKS)};
    uint64_t stride = 1U << random_below(random, 4);
    for (unsigned i = 0; i < TENSOR_RANKS; i++) {
        tensor.lengths[i] = 1 + (uint64_t)random_below(random, 6);
        tensor.box[i] = 1 + (uint32_t)random_below(random, 4);
        tensor.strides[i] = stride;
        stride = (stride * tensor.lengths[i] + 16) / 16 * 16;
    }
    return tensor;
}

// Returns whether any element lies inside the tensor.
static bool mark_box(bool *bytes, const struct tensor *tensor, const int32_t *corner)
{
    uint32_t elements = 1;
    for (unsigned i = 0; i < tensor->rank; i++)
        elements *= tensor->box[i];
    bool any = false;
    for (uint32_t element = 0; element < elements; element++) {
        int64_t offset = 0;
        bool inside = true;
        for (uint32_t i = 0, rest = element; i < tensor->rank; rest /= tensor->box[i++]) {
            int64_t index = corner[i] + (int64_t)(rest % tensor->box[i]);
            inside &= index >= 0 && index < (int64_t)tensor->lengths[i];
            offset += index * (int64_t)tensor->strides[i];
        }
        if (inside)
            memset(bytes + offset, true, tensor->strides[0]);
        any |= inside;
    }
    return any;
}

static void mark_footprint(bool *bytes, const struct footprint *footprint)
{
    unsigned grain_log = footprint_grain_log(footprint);
    for (uint64_t bit = 0; bit < FOOTPRINT_BITS; bit++) {
        if (!(footprint->bits[bit / 32] >> bit % 32 & 1))
            continue;
        uint64_t offset = footprint_start(footprint) + (bit << grain_log) - BASE;
        cr_assert_lt(offset, SPAN);
        memset(bytes + offset, true, (size_t)1 << grain_log);
    }
}

Test(tensor_map, a_box_is_noted_as_far_as_it_lies_inside_the_tensor)
{
    int inside = 0, outside = 0;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t random = seed;
        struct tensor tensor = random_tensor(&random);
        int32_t corner[TENSOR_RANKS];
        for (unsigned i = 0; i < TENSOR_RANKS; i++)
            corner[i] = random_below(&random, (int)tensor.lengths[i] + 2) - 1;
        struct footprint_table *table = calloc(1, sizeof *table);
        cr_assert(table);
        tensor_note_box((struct footprint_maker){table, LAUNCH}, &tensor, corner, FOOTPRINT_WRITES);

        bool wanted[SPAN] = {false}, noted[SPAN] = {false};
        ++*(mark_box(wanted, &tensor, corner) ? &inside : &outside);
        for (const struct footprint *each = table->footprints; each < table->footprints + table->head.count; each++) {
            cr_expect(footprint_launch(each) == LAUNCH && footprint_kind(each) == FOOTPRINT_WRITES);
            mark_footprint(noted, each);
        }
        cr_expect(memcmp(wanted, noted, SPAN) == 0, "seed %lu", seed);
        free(table);
    }
    cr_expect(inside > 50 && outside > 50, "%d boxes are inside, and %d outside", inside, outside);
}
