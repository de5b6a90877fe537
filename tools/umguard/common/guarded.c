#include "tools/umguard/common/guarded.h"

#include <err.h>
#include <stdlib.h>

#include "tools/umguard/common/command.h"
#include "tools/umguard/common/environment.h"
#include "tools/umguard/common/flags.h"
#include "tools/umguard/common/parts.h"
#include "tools/umguard/common/preloadable.h"
#include "tools/umguard/common/printable.h"
#include "tools/umguard/common/witness.h"

// Says so, and returns true, if the guard has had nothing to check or no means to.
static bool tell_of_bypass(const struct witness *witness, const char *program, bool require_cuda)
{
    const char *severity = require_cuda ? "error" : "warning";
    unsigned long allocations = witness_total(witness, COUNTER_ALLOCATIONS);
    bool gateless = witness_total(witness, COUNTER_GATELESS) ||
                    (allocations && allocations == witness_total(witness, (enum counter)GAP_NO_GATE));
    if (!witness_total(witness, COUNTER_CALLED))
        printable_warn("%s: no CUDA call was seen in '%s' or its children, so nothing was checked", severity, program);
    else if (!witness_total(witness, COUNTER_STARTED))
        printable_warn("%s: CUDA never started in '%s' or its children: none got a context, so nothing was checked",
                       severity, program);
    else if (gateless)
        warnx("%s: no gate can trap loads and stores of this program's memory, so only libc's calls were checked; "
              "see 'umguard info'",
              severity);
    else
        return false;
    return true;
}

struct ending guarded_run(char **argv, bool require_cuda, const struct witness **seen)
{
    char *library = parts_find_library();
    environment_preload(library);
    free(library);

    char *obstacle = preloadable_find_obstacle(argv[0]);
    bool preloadable = !obstacle;
    if (obstacle)
        printable_warn("%s: %s, so the library cannot be preloaded into it", require_cuda ? "error" : "warning",
                       obstacle);
    free(obstacle);
    if (require_cuda && !preloadable)
        exit(STATUS_UNGUARDED);

    const struct witness *witness = witness_make();
    if (require_cuda && !witness)
        exit(STATUS_UNGUARDED);
    struct ending ending = program_supervise(argv);
    bool succeeded = !ending.signal && ending.status == 0;
    bool refused = witness_total(witness, COUNTER_REFUSALS);
    bool bypassed = witness && !refused && ending.started && (preloadable || witness_total(witness, COUNTER_CALLED)) &&
                    tell_of_bypass(witness, argv[0], require_cuda);
    if (bypassed && require_cuda && succeeded)
        ending.status = STATUS_UNGUARDED;
    if (refused && succeeded) {
        ending.status = STATUS_BAD_INPUT;
        printable_warn("'%s' succeeded, but a process under it could not check kernels: exiting with %d", argv[0],
                       ending.status);
    }
    int error_status = witness_total(witness, COUNTER_FAILURES) && succeeded ? flags_options().exitcode : 0;
    if (error_status) {
        ending.status = error_status;
        printable_warn("'%s' succeeded, but a process under it had errors: exiting with %d", argv[0], ending.status);
    }
    if (seen && witness_total(witness, COUNTER_STARTED) && !refused)
        *seen = witness;
    return ending;
}
