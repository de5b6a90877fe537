// The gate, over an mprotect that only keeps a picture of its pages: '#' closed, 'r' read-only, '.' open.
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "shim/gate/pages.h"
#include "tests/unit/unit.h"

#define PAGES_TEST(name) TEST_BETWEEN(begin(), end(), pages, name)
#define RUN(first, after) at(first), at(after)

enum { PAGES = 12 };

static char picture[PAGES + 1];
static size_t calls, calls_to_fail;
static struct gate gate;
static struct group groups[2];
static struct moment moments[2];
static struct closure closures[4];

static uintptr_t at(size_t page)
{
    return (page + 1) * page_size();
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
long __real_system_call(long number, long a, long b, long c, long d, long e, long f);
long __wrap_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    if (number == SYS_openat) // so no cut is ever seen to be gone
        return -ENOENT;
    if (number != SYS_mprotect)
        return __real_system_call(number, a, b, c, d, e, f);
    calls++;
    if (calls_to_fail) {
        calls_to_fail--;
        return -ENOMEM;
    }
    memset(picture + (size_t)a / page_size() - 1,
           c == PROT_NONE   ? '#'
           : c == PROT_READ ? 'r'
                            : '.',
           (size_t)b / page_size());
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void begin(void)
{
    memset(picture, '.', PAGES);
    gate_init(&gate, &pool);
    for (size_t i = 0; i < COUNT(groups); i++)
        group_init(&groups[i], true);
}

static void end(void)
{
    for (size_t i = 0; i < COUNT(groups); i++) {
        pages_end_openings(&gate, &moments[i]);
        group_end(&gate, &groups[i]);
    }
    for (size_t i = 0; i < COUNT(closures); i++)
        pages_end_closure(&gate, &closures[i]);
    cuts_sweep(&gate.cuts, &pool, 0, at(PAGES));
    cr_expect(!gate.spans.root && list_empty(&gate.openings));
    cr_expect_str_eq(picture, "............");
}

static void add_locked(uintptr_t start, uintptr_t end)
{
    group_set_locked(&gate, groups, true);
    pages_assign(&gate, start, end, false, groups);
}

static bool except(uintptr_t start, uintptr_t end, struct moment *until)
{
    return pages_open(&gate, (struct opening){.start = start, .end = end, .until = until});
}

PAGES_TEST(neighbours_in_a_group_close_and_open_in_one_call)
{
    pages_assign(&gate, RUN(1, 4), false, groups);
    pages_assign(&gate, RUN(4, 7), false, groups);
    group_set_locked(&gate, groups, true);
    cr_expect_str_eq(picture, ".######.....");
    group_set_locked(&gate, groups, false);
    cr_expect_str_eq(picture, "............");
    cr_expect_eq(calls, 2);
}

PAGES_TEST(an_exception_opens_just_its_pages_until_its_moment)
{
    add_locked(RUN(2, 10));
    cr_expect(except(RUN(4, 6), &moments[0]) && except(RUN(5, 7), &moments[1]));
    cr_expect_str_eq(picture, "..##...###..");
    pages_end_openings(&gate, &moments[0]);
    cr_expect_str_eq(picture, "..###..###..");
    pages_end_openings(&gate, &moments[1]);
    cr_expect_str_eq(picture, "..########..");
    cr_expect(!gate.spans.root->left && !gate.spans.root->right);
}

PAGES_TEST(the_strictest_denial_of_a_page_holds)
{
    pages_close(&gate, &closures[0], RUN(1, 6), false, RIGHTS_READ);
    pages_close(&gate, &closures[1], RUN(4, 8), false, RIGHTS_NONE);
    cr_expect_str_eq(picture, ".rrr####....");
    pages_end_closure(&gate, &closures[1]);
    cr_expect_str_eq(picture, ".rrrrr......");
}

PAGES_TEST(without_cuts_pages_stay_open_or_open_with_their_neighbours)
{
    add_locked(RUN(1, 6));
    gate.most_cuts = 2;
    pages_close(&gate, closures, RUN(8, 10), false, RIGHTS_NONE);
    cr_expect(gate.lost_coverage);
    cr_expect_str_eq(picture, ".#####......");
    cr_expect(except(RUN(3, 4), moments));
    cr_expect_str_eq(picture, "............");
}

PAGES_TEST(a_cut_counts_although_its_pages_are_open_again)
{
    gate.most_cuts = 4;
    for (size_t page = 0; page < 6; page += 2) {
        pages_close(&gate, closures, RUN(page, page + 1), false, RIGHTS_NONE);
        cr_expect_eq(picture[page], page < 4 ? '#' : '.');
        pages_end_closure(&gate, closures);
    }
    pages_close(&gate, closures, RUN(1, 3), false, RIGHTS_NONE);
    cr_expect_str_eq(picture, ".##.........");
}

PAGES_TEST(without_memory_an_exception_opens_the_whole_span)
{
    add_locked(RUN(1, 11));
    pool_fail_after(0);
    cr_expect(except(RUN(4, 6), moments) && gate.lost_coverage);
    cr_expect_str_eq(picture, "............");
}

PAGES_TEST(pages_that_cannot_open_alone_take_their_closed_neighbours)
{
    add_locked(RUN(1, 8));
    add_locked(RUN(9, 11));
    calls_to_fail = 1;
    cr_expect(except(RUN(5, 6), moments) && gate.lost_coverage);
    cr_expect(strspn(picture, ".") >= 7 && picture[9] == '#', "%s", picture);
}

PAGES_TEST(pages_that_cannot_open_at_all_say_so)
{
    add_locked(RUN(1, 8));
    calls_to_fail = 2;
    cr_expect_not(except(RUN(5, 6), moments));
    cr_expect(gate.lost_coverage);
}

static char expected_at(size_t page, const struct group *group, bool opened)
{
    enum rights left = group && group->tenant.locked ? RIGHTS_NONE : RIGHTS_ALL;
    for (const struct closure *closure = closures; closure < closures + COUNT(closures); closure++)
        if (closure->start <= at(page) && at(page) < closure->end && closure->left > left)
            left = closure->left;
    return ".r#"[opened ? RIGHTS_ALL : left];
}

PAGES_TEST(every_page_follows_the_rule_in_a_seeded_run)
{
    struct group *group_of[PAGES] = {0};
    bool opened[2][PAGES] = {0};
    random_seed(1);
    for (size_t step = 0; step < 50000; step++) {
        size_t low = random_below(PAGES);
        size_t high = low + 1 + random_below(PAGES - low);
        size_t which = random_below(2);
        size_t choice = random_below(7);
        struct closure *closure = &closures[random_below(COUNT(closures))];
        if (choice < 2) {
            pages_assign(&gate, RUN(low, high), false, choice ? &groups[which] : NULL);
            for (size_t page = low; page < high; page++)
                group_of[page] = choice ? &groups[which] : NULL;
        } else if (choice == 2) {
            group_set_locked(&gate, &groups[which], random_below(2));
        } else if (choice == 3 && !closure->end) {
            pages_close(&gate, closure, RUN(low, high), false, which ? RIGHTS_NONE : RIGHTS_READ);
        } else if (choice <= 4) {
            pages_end_closure(&gate, closure);
        } else if (choice == 5) {
            except(RUN(low, high), &moments[which]);
            memset(opened[which] + low, true, high - low);
        } else {
            pages_end_openings(&gate, &moments[which]);
            memset(opened[which], false, PAGES);
        }
        for (size_t page = 0; page < PAGES; page++)
            if (picture[page] != expected_at(page, group_of[page], opened[0][page] || opened[1][page]))
                cr_assert_fail("step %zu: page %zu of %s", step, page, picture);
    }
}
