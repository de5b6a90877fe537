// The machine that the environment asks for. It is written once, when the driver is loaded, and needs no lock.
#pragma once

#include "tools/sim/driver/base.h"

enum {
    MACHINE_MAX_DEVICES = 8,
    MACHINE_BLOCK_THREADS = 1024,
    MACHINE_BLOCK_SHARED = 48 << 10,
    MACHINE_REGISTERS = 64 << 10, // of a block, and of a multiprocessor
    MACHINE_PROCESSOR_THREADS = 2048,
    MACHINE_PROCESSOR_BLOCKS = 16,
    MACHINE_PROCESSOR_SHARED = 64 << 10,
};
#define MACHINE_MEMORY ((size_t)16 << 30)

struct model {
    const char *key;
    const char *name;
    int major, minor;
    int fault; // the signal for a touch of a closed page; 0 unless the device is limited
    bool managed;
    bool integrated;
    bool pageable;
    bool host_page_tables;
};

enum schedule { SCHEDULE_FREE, SCHEDULE_SEEDED, SCHEDULE_LAZY };

struct machine {
    const struct model *devices[MACHINE_MAX_DEVICES];
    int device_count;
    int fault; // that of the first limited device
    bool uvm;  // managed memory is the nvidia-uvm module's; never with a limited device
    int version;
    bool old_sanitizer;
    enum schedule schedule;
    uint64_t seed;
    size_t page;
    size_t most_pinned;
    char complaint[256]; // what is wrong with the environment, if anything
};

extern struct machine machine;

void machine_read(void);

static inline CUresult machine_check_device(CUdevice device)
{
    return device >= 0 && device < machine.device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static inline bool machine_limited(CUdevice device)
{
    return machine.devices[device]->fault != 0;
}
