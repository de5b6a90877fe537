// Contexts, streams and memory that end while they are busy. The cases are in programs/lifetimes.c.
#include "tests/support/trial.h"

TEST_CORRECT(lifetimes, primary_context_comes_and_goes, .where = ON_SIMULATOR)
TEST_CORRECT(lifetimes, callback_calls_cuda_during_reset, .where = ON_SIMULATOR)
TEST_CORRECT(lifetimes, second_device_starts_during_reset, .where = ON_SIMULATOR)
TEST_CORRECT(lifetimes, free_during_capture, .where = ON_SIMULATOR)
TEST_CORRECT(lifetimes, copies_in_many_destroyed_streams, .where = ON_SIMULATED_FULL_DEVICE,
             .env = ARGS("UMGUARD_SIM_SEED=1"))
