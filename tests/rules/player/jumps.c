#include "jumps.h"

#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "kernels.h"

static sigjmp_buf landing;
static enum umguard_sim_point chosen;
static _Thread_local bool armed;

static void leave(int number)
{
    (void)number;
    siglongjmp(landing, 1);
}

void jumps_leave_memcpy(void *bytes, size_t size, bool writes)
{
    void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    void *forbidden = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, leave);
    if (!sigsetjmp(landing, 1)) {
        copy(writes ? bytes : forbidden, writes ? forbidden : bytes, size);
        player_fail("memcpy did not fault");
    }
    signal(SIGSEGV, SIG_DFL);
    munmap(forbidden, size);
}

static void raise_at_chosen_point(enum umguard_sim_point point)
{
    if (armed && point == chosen) {
        armed = false;
        raise(SIGUSR1);
    }
}

// jump POINT STEP: leaves the step's call at a pause point of the simulated driver. At "...-begins" the call has had no
// effect, and at "...-ends" all of it.
static CUresult jump(const struct step *step)
{
    static const enum umguard_sim_point points[] = {UMGUARD_SIM_LAUNCH_BEGINS, UMGUARD_SIM_LAUNCH_ENDS,
                                                    UMGUARD_SIM_SYNC_BEGINS,   UMGUARD_SIM_SYNC_ENDS,
                                                    UMGUARD_SIM_COPY_BEGINS,   UMGUARD_SIM_COPY_ENDS};
    umguard_sim_set_pause_fn *set_pause = kernels_find_control("umguard_sim_set_pause");
    if (!set_pause)
        player_fail("a jump needs the simulated driver");
    chosen =
        points[player_choose(step->word[1], "launch-begins launch-ends sync-begins sync-ends copy-begins copy-ends")];
    signal(SIGUSR1, leave);
    set_pause(raise_at_chosen_point);
    armed = true;
    if (!sigsetjmp(landing, 1)) {
        player_run_rest(step, 2);
        player_fail("'%s' did not come to its point", step->text);
    }
    return CUDA_SUCCESS;
}

// retry POINT STEP: the same, and then the step once more, as a program would that cannot tell how far it had come.
static CUresult retry(const struct step *step)
{
    jump(step);
    player_run_rest(step, 2);
    return CUDA_SUCCESS;
}

const struct verb jump_verbs[] = {
    {"jump", 2, jump},
    {"retry", 2, retry},
    {0},
};
