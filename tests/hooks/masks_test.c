// The cases are in programs/masks.c.
#include "tests/production/trial.h"

#define CURED(name)                                                                          \
    Test(masks, name)                                                                        \
    {                                                                                        \
        expect_cured(&(struct trial){.argv = ARGS(build_path("tests/hooks/masks"), #name)}); \
    }

CURED(bsd_calls)
CURED(waits)
CURED(waits_by_number)
CURED(contexts)
CURED(jumps_restore_the_mask)
CURED(jump_in_a_handler_before_cuda)
CURED(actions_reset_by_number)
