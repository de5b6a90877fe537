// The cases are in programs/rare_masks.c.
#include "tests/support/trial.h"

TEST_CURED(rare_masks, bsd_calls)
TEST_CURED(rare_masks, waits)
TEST_CURED(rare_masks, waits_by_number)
TEST_CURED(rare_masks, contexts)
TEST_CURED(rare_masks, jumps_restore_the_mask)
TEST_CURED(rare_masks, jump_in_a_handler_before_cuda)
TEST_CURED(rare_masks, actions_reset_by_number)
TEST_CURED(rare_masks, old_action_is_not_writable)
