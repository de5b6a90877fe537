// A program's handlers, masks and crashes are the same with umguard as without.
#include <elf.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/support/trial.h"

TEST_CURED(handlers, installed_before)
TEST_CURED(handlers, installed_after)
TEST_CURED(handlers, installed_by_older_calls)
TEST_CURED(handlers, reset_by_first_fault, .signal = SIGSEGV)
TEST_CURED(handlers, set_back_to_default, .signal = SIGSEGV)
TEST_CURED(handlers, not_deferred)
TEST_CURED(handlers, on_alternate_stack)
TEST_CURED(handlers, off_alternate_stack)
TEST_CURED(handlers, small_alternate_stack)
TEST_CURED(handlers, small_thread_stack)
TEST_CURED(handlers, leaves_by_siglongjmp)
TEST_CURED(handlers, leaves_without_its_mask)
TEST_CURED(handlers, handler_touches)
TEST_CURED(handlers, read_back)
TEST_CURED(handlers, thread_state_is_preserved)
TEST_CURED(handlers, overflow_is_handled, .status = SIGSEGV)
TEST_CURED(handlers, overflow_kills, .signal = SIGSEGV)

TEST_CURED(masks, blocked_before_cuda)
TEST_CURED(masks, blocked_and_restored)
TEST_CURED(masks, inherited_by_thread)
#if __GLIBC_PREREQ(2, 32)
TEST_CURED(masks, given_by_thread_attribute)
#endif
TEST_CURED(masks, inherited_from_parent)
TEST_CURED(masks, blocked_by_sa_mask)
TEST_CURED(masks, blocked_while_suspended)
TEST_CURED(masks, sent_while_blocked)
TEST_CURED(masks, handled_during_long_wait)
TEST_CURED(masks, interrupted_during_long_wait, .status = 3)
TEST_CURED(masks, terminated_during_long_wait, .signal = SIGTERM)

Test(masks, handler_touches_anywhere_legally)
{
    struct trial trial = {.argv = PROGRAM("masks", "handler_touches_anywhere")};
    EACH_SETUP(setup, &trial) {
        struct run run = run_correct(&trial, setup, "report");
        expect_like(run, run_reference(&trial, setup), false);
        expect_silent(run);
    }
}

// On a limited device, a handler that interrupts the driver while the GPU is active cannot be saved.
Test(masks, handler_touches_anywhere_illegally)
{
    struct trial trial = {.argv = PROGRAM("masks", "handler_touches_anywhere"), .where = ON_FULL_DEVICES};
    EACH_SETUP(setup, &trial) {
        struct run reference = run_reference(&trial, setup);
        expect_like(run_buggy(&trial, setup, "sync"), reference, false);
        expect_like(run_buggy(&trial, setup, "report"), reference, true);
    }
}

TEST_CURED(crashes, wild_write, .signal = SIGSEGV)
TEST_CURED(crashes, past_end_of_file, .signal = SIGBUS)
TEST_CURED(crashes, sent_segv, .signal = SIGSEGV)
TEST_CURED(crashes, sent_while_ignored)
TEST_CURED(crashes, fault_while_ignored, .signal = SIGSEGV)
TEST_CURED(crashes, fault_while_blocked, .signal = SIGSEGV)
TEST_CURED(crashes, fault_in_handler, .signal = SIGSEGV)
TEST_CURED(crashes, jump_into_managed, .signal = SIGSEGV)

Test(crashes, own_protection_key)
{
    need_keys();
    expect_cured(&(struct trial){.argv = PROGRAM("crashes", "own_protection_key"), .signal = SIGSEGV});
}

static siginfo_t signal_in_core(const char *path)
{
    FILE *core = fopen(path, "rb");
    Elf64_Ehdr header;
    Elf64_Phdr notes;
    cr_assert(core && fread(&header, sizeof header, 1, core) == 1);
    cr_assert(fseek(core, (long)header.e_phoff, SEEK_SET) == 0 && fread(&notes, sizeof notes, 1, core) == 1);
    cr_assert(notes.p_type == PT_NOTE && fseek(core, (long)notes.p_offset, SEEK_SET) == 0);
    for (;;) {
        Elf64_Nhdr note;
        cr_assert(fread(&note, sizeof note, 1, core) == 1, "%s names no signal", path);
        fseek(core, (note.n_namesz + 3) & ~3U, SEEK_CUR);
        if (note.n_type == NT_SIGINFO)
            break;
        fseek(core, (note.n_descsz + 3) & ~3U, SEEK_CUR);
    }
    siginfo_t info;
    cr_assert(fread(&info, sizeof info, 1, core) == 1);
    fclose(core);
    return info;
}

// Killing the process with raise would give the same signal, but a core that points at umguard.
Test(crashes, core_shows_the_original_fault)
{
    struct rlimit limit;
    const char *pattern = read_file("/proc/sys/kernel/core_pattern");
    if (getrlimit(RLIMIT_CORE, &limit) != 0 || limit.rlim_max == 0 || strpbrk(pattern, "|/@"))
        cr_skip_test("this machine does not put cores in the current folder");
    struct trial trial = {.argv = PROGRAM("crashes", "dump_core", scratch_path(""))};
    EACH_SETUP(setup, &trial) {
        struct run run = run_buggy(&trial, setup, "sync");
        glob_t cores;
        cr_assert(run.signal == SIGSEGV && glob(scratch_path("*"), 0, NULL, &cores) == 0, "no core\n%s", run.story);
        siginfo_t info = signal_in_core(cores.gl_pathv[0]);
        EXPECT(run, info.si_signo == SIGSEGV && info.si_code == SEGV_ACCERR);
        EXPECT(run, contains(run.out, format("%p\n", info.si_addr)));
        remove(cores.gl_pathv[0]);
        globfree(&cores);
    }
}

static void expect_use_after_free(const struct trial *trial, const char *freed_in)
{
    EACH_SETUP(setup, trial) {
        struct run reference = run_reference(trial, setup);
        for (const char *const *mode = ARGS("report", "sync"); *mode; mode++) {
            struct run run = run_buggy(trial, setup, *mode);
            expect_like(run, reference, false);
            EXPECT(run, count_of(run.err, "SUMMARY: umguard: use-after-free") == 1);
            EXPECT(run, contains(run.err, "make_buffer") && contains(run.err, freed_in));
        }
    }
}

Test(crashes, touch_freed)
{
    expect_use_after_free(&(struct trial){.argv = PROGRAM("crashes", "touch_freed"), .signal = SIGSEGV},
                          "release_buffer");
}

Test(crashes, touch_freed_with_handler)
{
    expect_use_after_free(&(struct trial){.argv = PROGRAM("crashes", "touch_freed_with_handler"), .status = SIGSEGV},
                          "release_buffer");
}

Test(crashes, touch_after_reset)
{
    expect_use_after_free(&(struct trial){.argv = PROGRAM("crashes", "touch_after_reset"), .signal = SIGSEGV},
                          "reset_device");
}
