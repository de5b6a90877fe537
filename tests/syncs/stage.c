#include "tests/syncs/stage.h"

#include <stdio.h>
#include <string.h>

uint64_t *managed, *pinned, *device;
CUstream left, right;
sem_t ready;

void stage_set(void)
{
    gpu_start();
    managed = gpu_managed(SIZE, CU_MEM_ATTACH_GLOBAL);
    pinned = gpu_pinned(SIZE);
    device = gpu_device(SIZE);
    left = gpu_stream(CU_STREAM_NON_BLOCKING);
    right = gpu_stream(CU_STREAM_NON_BLOCKING);
    sem_init(&ready, 0, 0);
}

int stage_play(const struct scene *scenes, int argc, char **argv)
{
    for (; argc == 2 && scenes->name; scenes++) {
        if (strcmp(argv[1], scenes->name) == 0) {
            scenes->play();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s NAME\n", argv[0]);
    return 2;
}
