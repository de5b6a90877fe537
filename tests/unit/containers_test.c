// The list, the map and the set of ranges, against plain arrays.
#include "shim/base/list.h"
#include "shim/base/map.h"
#include "shim/base/ranges.h"
#include "tests/unit/unit.h"

struct item {
    char name;
    struct list link;
};

static const char *names_in(const struct list *head)
{
    static char names[8];
    size_t count = 0;
    LIST_EACH(link, head) {
        cr_assert(link->next->previous == link && link->previous->next == link);
        names[count++] = OWNER(link, struct item, link)->name;
    }
    names[count] = '\0';
    return names;
}

UNIT_TEST(list, a_link_is_in_one_list_at_a_time)
{
    struct item items[] = {{.name = 'a'}, {.name = 'b'}, {.name = 'c'}, {.name = 'd'}};
    struct list first, second;
    list_init(&first);
    list_init(&second);
    for (size_t i = 0; i < COUNT(items); i++) {
        list_init(&items[i].link);
        list_append(&first, &items[i].link);
    }
    list_append(&first, &items[0].link);
    list_append(&second, &items[2].link);
    cr_expect_str_eq(names_in(&first), "bda");

    list_append_all(&second, &first);
    cr_expect(list_empty(&first));
    cr_expect_str_eq(names_in(&second), "cbda");

    LIST_EACH(link, &second)
        if (link != &items[3].link)
            list_remove(link);
    cr_expect(list_empty(&items[0].link));
    list_remove(&items[0].link);
    cr_expect_str_eq(names_in(&second), "d");
}

// Like handles and addresses, the keys share their low bits.
static uintptr_t key_of(size_t index)
{
    return (index + 1) << 12;
}

UNIT_TEST(map, agrees_with_an_array)
{
    enum { MOST_KEYS = 600 };
    for (size_t keys = 3; keys <= MOST_KEYS; keys += keys / 2) {
        random_seed(keys);
        struct map map = {0};
        void *values[MOST_KEYS] = {0};
        size_t count = 0;
        for (uintptr_t step = 1; step <= 20000; step++) {
            size_t index = random_below(keys);
            bool same = map_get(&map, key_of(index)) == values[index];
            count -= values[index] != NULL;
            if (random_below(3)) {
                values[index] = (void *)step;
                same &= map_put(&map, &pool, key_of(index), values[index]);
                count++;
            } else {
                same &= map_remove(&map, key_of(index)) == values[index];
                values[index] = NULL;
            }
            if (!same || map.count != count)
                cr_assert_fail("%zu keys, step %zu", keys, step);
        }
        cr_expect_leq(map.capacity, larger(32, 4 * keys), "churn made the table grow");
        map_clear(&map, &pool);
        cr_expect_null(map_get(&map, key_of(0)));
    }
}

UNIT_TEST(map, keeps_its_keys_when_it_cannot_grow)
{
    struct map map = {0};
    pool_fail_after(1);
    size_t count = 0;
    while (count < 1000 && map_put(&map, &pool, key_of(count), &map))
        count++;
    cr_assert(count > 0 && count < 1000);
    for (size_t i = 0; i <= count; i++)
        cr_expect_eq(map_get(&map, key_of(i)), i < count ? &map : NULL);
    map_clear(&map, &pool);
}

enum { ADDRESSES = 512 };

static struct range *first_by_search(struct range *const *owners, uintptr_t start, uintptr_t end)
{
    for (; start < end; start++)
        if (owners[start])
            return owners[start];
    return NULL;
}

static void set_owner(struct range **owners, uintptr_t start, uintptr_t end, struct range *owner)
{
    while (start < end)
        owners[start++] = owner;
}

UNIT_TEST(ranges, agree_with_an_array)
{
    static struct range by_start[ADDRESSES];
    static struct range *owners[ADDRESSES];
    struct ranges set = {0};
    random_seed(1);
    for (size_t step = 0; step < 100000; step++) {
        uintptr_t start = random_below(ADDRESSES);
        uintptr_t end = smaller(start + random_below(9), ADDRESSES);
        struct range *first = first_by_search(owners, start, end);
        if (ranges_first(&set, start, end) != first)
            cr_assert_fail("step %zu: [%zu, %zu)", step, start, end);

        if (!first && start < end) {
            by_start[start] = (struct range){.start = start, .end = end};
            ranges_insert(&set, &by_start[start]);
            set_owner(owners, start, end, &by_start[start]);
        } else if (first && first->start < start && random_below(2)) {
            set_owner(owners, start, first->end, NULL);
            ranges_set_end(first, start);
        } else if (first && random_below(4) == 0) {
            ranges_remove(&set, first);
            set_owner(owners, first->start, first->end, NULL);
        }
    }
    cr_expect_eq(ranges_first(&set, 0, UINTPTR_MAX), first_by_search(owners, 0, ADDRESSES));
}

UNIT_TEST(ranges, find_every_overlap_among_ranges_that_overlap)
{
    static struct range ranges[200];
    struct ranges set = {0};
    random_seed(2);
    for (size_t step = 0; step < 20000; step++) {
        struct range *range = &ranges[random_below(COUNT(ranges))];
        uintptr_t start = random_below(1000);
        uintptr_t end = start + 1 + random_below(1 + random_below(100));
        if (!range->end) {
            *range = (struct range){.start = start, .end = end};
            ranges_insert(&set, range);
        } else if (step % 2) {
            ranges_set_end(range, range->start + end - start);
        } else {
            ranges_remove(&set, range);
            range->end = 0;
        }
        size_t missing = 0;
        for (size_t i = 0; i < COUNT(ranges); i++)
            missing += ranges[i].start < end && start < ranges[i].end;
        uintptr_t previous = 0;
        RANGES_EACH(struct range, each, &set, start, end) {
            if (each->start < previous || each->start >= end || each->end <= start || !missing--)
                cr_assert_fail("step %zu gave a range out of place", step);
            previous = each->start;
        }
        if (missing)
            cr_assert_fail("step %zu left %zu out", step, missing);
    }
}

static size_t depth_of(const struct range *range)
{
    return range ? 1 + larger(depth_of(range->left), depth_of(range->right)) : 0;
}

UNIT_TEST(ranges, stay_shallow_when_addresses_come_in_order)
{
    static struct range ranges[1 << 16];
    struct ranges set = {0};
    for (size_t i = 0; i < COUNT(ranges); i++) {
        ranges[i] = (struct range){.start = key_of(i), .end = key_of(i + 1)};
        ranges_insert(&set, &ranges[i]);
    }
    cr_expect_lt(depth_of(set.root), 64);
    for (size_t i = 0; i < COUNT(ranges); i += 2)
        ranges_remove(&set, &ranges[i]);
    cr_expect_lt(depth_of(set.root), 64);
}
