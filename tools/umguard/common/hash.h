// A short name for a text that is the same in every run and version: 64-bit FNV-1a.
#pragma once

#include <stdint.h>

static inline uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}
