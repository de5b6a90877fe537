#include "shim/touch/overreads.h"

#include "shim/guard/buffers.h"
#include "shim/signal/machine.h"

enum { LONGEST_OVERREAD = 256, LONGEST_BACK_READ = 64 };

static bool readable(uintptr_t address)
{
    return !buffer_in_the_way(&(struct touch){.address = address, .size = 1, .access = ACCESS_READ});
}

// A read that begins before the string leaves the function's own pointer a little ahead of it. 0 if there is none.
static uintptr_t pointer_ahead(const struct fault *fault, size_t rest)
{
    for (int i = 0; i < 2; i++)
        if (ARGUMENT(fault->context, i) - fault->address - 1 < smaller(rest - 1, LONGEST_BACK_READ))
            return ARGUMENT(fault->context, i);
    return 0;
}

uintptr_t overread_meant_address(const struct fault *fault)
{
    static THREAD_LOCAL uintptr_t last_legal;
    uintptr_t address = fault->address;
    const struct buffer_record *buffer = buffer_on_page(address);
    if (!buffer || !buffer->kind->pinned)
        return address;
    size_t rest = page_floor(address) + page_size() - address;
    size_t starts = rest <= LONGEST_BACK_READ ? rest : 1;
    uintptr_t ahead = pointer_ahead(fault, rest);
    if (ahead && readable(ahead))
        return last_legal = ahead;
    size_t first = 0;
    while (first < starts && !readable(address + first))
        first++;
    last_legal = first < starts ? address + first : last_legal;
    bool goes_on = address - last_legal < smaller(LONGEST_OVERREAD, address % page_size() + 1) && readable(last_legal);
    return first < starts || goes_on ? last_legal : address;
}
