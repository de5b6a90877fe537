#include "oracle.h"

static bool area_has(const struct area *area, int memory, int offset)
{
    for (int row = 0; area->width && area->memory == memory && row < area->rows * area->slices; row++) {
        int start = area_byte(area, row * area->width);
        if (start <= offset && offset < start + area->width)
            return true;
    }
    return false;
}

static bool part_names(const struct part *part, int memory)
{
    return (part->read.width && part->read.memory == memory) ||
           (part->written.width && part->written.memory == memory) ||
           (part->atomic.width && part->atomic.memory == memory);
}

// The clashes in which `writer` changes a byte.
static unsigned clash_by(const struct part *writer, const struct part *other, int only)
{
    if (writer->kind == PART_FREE)
        return part_names(other, writer->written.memory) ? CLASH_AT_CALL : 0;
    unsigned ways = 0;
    for (int atomic = 0; atomic < 2; atomic++) {
        const struct area *area = atomic ? &writer->atomic : &writer->written;
        for (int i = 0; i < area_size(area); i++) {
            int offset = area_byte(area, i);
            if ((only == ANYWHERE || only == offset) &&
                (area_has(&other->read, area->memory, offset) || area_has(&other->written, area->memory, offset)))
                ways |= atomic                                                      ? CLASH_ATOMIC
                        : writer->kind == PART_KERNEL || other->kind == PART_KERNEL ? CLASH_IN_KERNEL
                                                                                    : CLASH_AT_CALL;
        }
    }
    return ways;
}

unsigned parts_clash(const struct part *one, const struct part *other, int offset)
{
    return clash_by(one, other, offset) | clash_by(other, one, offset);
}

unsigned steps_clash(const struct script *script, int one, int other, int offset)
{
    const struct parts *first = parts_of(script, one), *second = parts_of(script, other);
    unsigned ways = 0;
    for (int i = 0; i < first->count; i++)
        for (int j = 0; j < second->count; j++)
            ways |= parts_clash(&first->list[i], &second->list[j], offset);
    return ways;
}

unsigned inner_clashes(const struct parts *parts)
{
    unsigned ways = 0;
    for (int later = 0; later < parts->count; later++)
        for (int i = 0; i < later; i++)
            ways |= node_leads(parts, i, later) ? 0 : parts_clash(&parts->list[i], &parts->list[later], ANYWHERE);
    return ways;
}

unsigned step_inner_clashes(const struct script *script, int step)
{
    return script->steps[step].split ? 0 : inner_clashes(parts_of(script, step));
}

step_set clashing_steps(const struct script *script, int step, step_set candidates, unsigned ways)
{
    step_set found = 0;
    for (int i = 0; i < step; i++)
        if (candidates & step_bit(i) && steps_clash(script, i, step, ANYWHERE) & ways)
            found |= step_bit(i);
    return found;
}

unsigned unordered_clashes(const struct order *order)
{
    unsigned ways = 0;
    for (int later = 0; later < order->script->step_count; later++) {
        ways |= step_inner_clashes(order->script, later);
        for (int i = 0; i < later; i++)
            ways |= order->before[later] & step_bit(i) ? 0 : steps_clash(order->script, i, later, ANYWHERE);
    }
    return ways;
}

static uint8_t *byte_of(struct memories *memories, const struct area *area, int index)
{
    return &memories->bytes[area->memory][area_byte(area, index)];
}

// A kernel writes a hash of what it has read.
static void run_part(const struct part *part, struct memories *memories)
{
    uint8_t value = part->value;
    for (int i = 0; part->kind == PART_KERNEL && i < area_size(&part->read); i++)
        value = (uint8_t)(value * 31 + *byte_of(memories, &part->read, i));
    for (int i = 0; i < area_size(&part->written); i++)
        *byte_of(memories, &part->written, i) = part->kind == PART_COPY ? *byte_of(memories, &part->read, i) : value;
    for (int i = 0; i < area_size(&part->atomic); i++)
        *byte_of(memories, &part->atomic, i) += part->value;
}

void run_in_queue_order(const struct script *script, struct memories *memories)
{
    for (int memory = 0; memory < MEMORIES; memory++)
        for (int i = 0; i < MEMORY_SIZE; i++)
            memories->bytes[memory][i] = initial_byte(memory, i);
    for (int step = 0; step < script->step_count; step++)
        for (int i = 0; i < parts_of(script, step)->count; i++)
            run_part(&parts_of(script, step)->list[i], memories);
}
