#include "tests/unit/unit.h"

#include <sanitizer/lsan_interface.h>
#include <stdlib.h>

#include "shim/base/map.h"

struct pool pool;

static size_t bytes_out;
static size_t requests_left = SIZE_MAX;
static uint64_t random_state;

// The linker's --wrap sends the library's calls to these two. They use malloc, since AddressSanitizer sees mistakes
// only in memory from that. pool_test.c tests the real pool.
void *__wrap_pool_take(struct pool *from, size_t size)
{
    if (requests_left == 0)
        return NULL;
    requests_left--;
    bytes_out += size;
    (void)from;
    return calloc(1, size);
}

void __wrap_pool_give(struct pool *to, void *memory, size_t size)
{
    if (memory)
        bytes_out -= size;
    (void)to;
    free(memory);
}

size_t pool_bytes_out(void)
{
    return bytes_out;
}

void pool_fail_after(size_t count)
{
    requests_left = count;
}

// Criterion's runner keeps a copy of CRITERION_OUTPUTS.
const char *__lsan_default_suppressions(void)
{
    return "leak:criterion_handle_args";
}

// The count also catches what is still reachable, and a wrong size given back.
void expect_no_leak(void)
{
    cr_expect_eq(bytes_out, 0, "%zd bytes were not given back", (ssize_t)bytes_out);
    cr_expect_eq(__lsan_do_recoverable_leak_check(), 0, "LeakSanitizer found a leak");
}

void random_seed(uint64_t seed)
{
    random_state = seed << 32;
}

size_t random_below(size_t limit)
{
    return hash_word(++random_state) % limit;
}
