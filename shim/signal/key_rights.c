#include "shim/signal/key_rights.h"

#include "shim/base/system.h"

#define EVERY_KEY 0x55555555U

static bool has_keys;
static _Atomic key_set shared_keys, shut_keys, programs_keys;
static THREAD_LOCAL key_set denied_keys;
static THREAD_LOCAL bool denials_lifted;

// Clears both of each key's bits: "access disabled" and "write disabled".
static uint32_t without_limits(uint32_t rights, key_set keys)
{
    return rights & ~(keys | keys << 1);
}

static uint32_t corrected(uint32_t rights)
{
    return without_limits(rights, shared_keys | shut_keys) | shut_keys | (denials_lifted ? 0 : denied_keys);
}

#ifdef __x86_64__

#include <cpuid.h>

static uint32_t read_register(void)
{
    uint32_t rights;
    __asm__ volatile(".byte 0x0f, 0x01, 0xee" : "=a"(rights) : "c"(0) : "rdx"); // rdpkru
    return rights;
}

static void write_register(uint32_t rights)
{
    __asm__ volatile(".byte 0x0f, 0x01, 0xef" : : "a"(rights), "c"(0), "d"(0) : "memory"); // wrpkru
}

static bool has_register(void)
{
    enum { FEATURES_LEAF = 7, ENABLED_BY_SYSTEM = 1 << 4 };
    unsigned features, unused[3];
    return __get_cpuid_count(FEATURES_LEAF, 0, &unused[0], &unused[1], &features, &unused[2]) &&
           features & ENABLED_BY_SYSTEM;
}

// Finds the saved PKRU register in the frame's XSAVE area, at the offset that CPUID gives. NULL if it is not there.
static uint32_t *register_in(ucontext_t *frame)
{
    enum { LAYOUT_LEAF = 0xd, KEY_PART = 9, MAGIC_AT = 464, MAGIC = 0x46505853, SIZE_AT = 480, PARTS_AT = 512 };
    static _Atomic unsigned offset; // CPUID takes microseconds in a virtual machine
    if (!offset) {
        unsigned size, place, unused[2];
        __cpuid_count(LAYOUT_LEAF, KEY_PART, size, place, unused[0], unused[1]);
        offset = size ? place : UINT32_MAX;
    }
    uint32_t *area = (uint32_t *)frame->uc_mcontext.fpregs;
    if (!area || area[MAGIC_AT / 4] != MAGIC || offset >= area[SIZE_AT / 4])
        return NULL;
    // A part that is not marked as saved is all zeros, whatever its bytes are.
    if (!(area[PARTS_AT / 4] & 1U << KEY_PART))
        area[offset / 4] = 0;
    area[PARTS_AT / 4] |= 1U << KEY_PART;
    return &area[offset / 4];
}

#else
#define read_register() 0U
#define write_register(rights) (void)(rights)
#define has_register() false
#define register_in(frame) ((void)(frame), NULL)
#endif

static void take_shared_keys(void)
{
    write_register(without_limits(read_register(), EVERY_KEY << 2 * FIRST_SHARED_KEY & ~programs_keys));
}

void key_rights_start(void)
{
    has_keys = has_register();
    if (has_keys)
        take_shared_keys();
}

void key_rights_note_programs(int key, bool allocated)
{
    if (key < FIRST_SHARED_KEY || key >= FIRST_SHARED_KEY + SHARED_KEYS)
        return;
    if (allocated) {
        programs_keys |= key_set_of(key);
        return;
    }
    programs_keys &= ~key_set_of(key);
    // Freeing a key does not lift the limits that the program gave it, and new threads would inherit them.
    if (has_keys && !shared_keys)
        take_shared_keys();
}

void key_rights_regain(void)
{
    // A handler starts with every key denied but key 0.
    if (!has_keys || read_register() != (EVERY_KEY & ~key_set_of(0)))
        return;
    if (shared_keys)
        key_rights_apply();
    else
        take_shared_keys();
}

void key_rights_manage(key_set shared, key_set shut)
{
    shared_keys = shared;
    shut_keys = shut;
}

key_set key_rights_denied(void)
{
    return denied_keys;
}

void key_rights_deny(key_set denied)
{
    if (denied == denied_keys)
        return;
    denied_keys = denied;
    key_rights_apply();
}

void key_rights_apply(void)
{
    if (!(shared_keys | shut_keys))
        return;
    uint32_t rights = read_register();
    if (corrected(rights) != rights)
        write_register(corrected(rights));
}

void key_rights_apply_to(ucontext_t *frame)
{
    uint32_t *rights = shared_keys | shut_keys ? register_in(frame) : NULL;
    if (rights)
        *rights = corrected(*rights);
}

void key_rights_lift(bool lifted)
{
    key_rights_regain();
    denials_lifted = lifted;
    key_rights_apply();
}
