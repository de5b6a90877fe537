// Calls each hook as its real function may be called, and says what it did to its caller that the real one would not.
// The caller's own stack begins with a closed page, so that even storing a word back unchanged is a crash.
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hooks/libc_types.h"
#include "hooks/parameters.h"
#include "mock_callees.h"
#include "tests/support/programs/gpu.h"

#ifdef __x86_64__

enum { IN_REGISTERS = 6, SAVED_REGISTERS = 6, STACK_SIZE = 1 << 20, MARK = 0x5a00, ERRNO_BEFORE = EOWNERDEAD };

// Calls the function with the stack pointer at `stack`, where its further arguments lie. The registers that a function
// must preserve hold MARK, MARK + 1 and so on before the call, and are stored in `saved_after` afterwards.
long call_on(void *function, const uintptr_t *arguments, void *stack);
uintptr_t saved_after[SAVED_REGISTERS], own_stack;
__asm__(".pushsection .text\n"
        "call_on:\n"
        ".cfi_startproc\n"
        ".cfi_undefined rip\n"
        ".irp name, rbx, rbp, r12, r13, r14, r15; push %\\name; .endr\n"
        "mov %rsp, own_stack(%rip); mov %rdx, %rsp; mov %rdi, %r11; mov %rsi, %rax\n"
        ".set index, 0\n"
        ".irp name, rdi, rsi, rdx, rcx, r8, r9; mov 8*index(%rax), %\\name; .set index, index+1; .endr\n"
        ".set index, 0\n"
        ".irp name, rbx, rbp, r12, r13, r14, r15; mov $0x5a00+index, %\\name; .set index, index+1; .endr\n"
        "xor %eax, %eax; call *%r11\n"
        ".set index, 0\n"
        ".irp name, rbx, rbp, r12, r13, r14, r15; mov %\\name, saved_after+8*index(%rip); .set index, index+1; .endr\n"
        "mov own_stack(%rip), %rsp\n"
        ".irp name, r15, r14, r13, r12, rbp, rbx; pop %\\name; .endr\n"
        "ret\n"
        ".cfi_endproc\n"
        ".popsection\n");

static const char *under_test;

static void expect(bool holds, const char *complaint)
{
    if (!holds)
        say("%s %s", under_test, complaint);
}

// `callers_rights` is what the function may do to the stack above its `count` arguments.
static long call(void *function, const uintptr_t *arguments, size_t count, int callers_rights)
{
    char *bottom = mmap(NULL, 2 * STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(bottom != MAP_FAILED && mprotect(bottom + STACK_SIZE, STACK_SIZE, callers_rights) == 0);
    size_t on_stack = count > IN_REGISTERS ? count - IN_REGISTERS : 0;
    uintptr_t *stack = (uintptr_t *)(bottom + STACK_SIZE) - (on_stack + 1) / 2 * 2; // aligned to 16 bytes
    for (size_t i = 0; i < on_stack; i++)
        stack[i] = arguments[IN_REGISTERS + i];
    errno = ERRNO_BEFORE;
    long result = call_on(function, arguments, stack);
    for (size_t i = 0; i < SAVED_REGISTERS; i++)
        expect(saved_after[i] == MARK + i, "changed a saved register");
    munmap(bottom, 2 * STACK_SIZE);
    return result;
}

static void *hook_named(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, under_test = name);
    Dl_info place;
    REQUIRE(function && dladdr(function, &place));
    expect(strstr(place.dli_fname, "libumguard"), "is not hooked");
    return function;
}

static void call_mock(const char *name, const uintptr_t *arguments, size_t count, unsigned wide, bool changes_arguments,
                      int callers_rights)
{
    struct mock_call mock = {name, arguments[0], count, {0}, 0};
    void *hook = hook_named(name);
    mock_expected = &mock;
    long result = call(hook, arguments, count, callers_rights);
    mock_expected = NULL;
    expect((int)result == MOCK_RESULT || strcmp(name, "arc4random_buf") == 0, "lost the result");
    expect(mock.error == ERRNO_BEFORE, "changed errno before the call");
    expect(errno == MOCK_ERRNO, "changed errno after the call");
    // The upper half of an int's register means nothing.
    for (size_t i = 0; i < count && !changes_arguments; i++)
        expect(mock.arguments[i] == arguments[i] || (!(wide >> i & 1) && (int)mock.arguments[i] == (int)arguments[i]),
               "changed an argument");
}

// clang-format off
static const struct row {
    const char *name;
    size_t count;
    unsigned wide; // a bit for each parameter that fills its register
    const char *what;
} rows[] = {
#define UNIT(type, index) 1
#define WIDE(type, index) (sizeof(type) == sizeof(long)) << index
#define SUM(a, b, c, d, e, f, g, ...) ((a) + (b) + (c) + (d) + (e) + (f) + (g))
#define SUM_OF(...) SUM(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define ROW(name, types, what) {name, SUM_OF(NUMBERED(UNIT, UNWRAP types)), SUM_OF(NUMBERED(WIDE, UNWRAP types)), what},
#define LIBC(result, symbol, types, what) ROW(#symbol, types, #what)
#define ALIAS(result, symbol, name, types, what) ROW(#symbol, types, #what)
#define SYSTEM LIBC
#include "hooks/libc.def"
#define FUNCTION(name, count, ...) {#name, count, ~0U, ""}, {"P" #name, count, ~0U, ""},
#include "hooks/mpi.def"
    ROW("pthread_create", (void *, void *, void *, void *), "")
    ROW("thrd_create", (void *, void *, void *), "")
    ROW("pthread_join", (pthread_t, void *), "")
    ROW("ioctl", (int, long, void *), "")
    ROW("setvbuf", (void *, void *, int, size_t), "")
    ROW("aio_read", (void *), "")
    ROW("lio_listio", (int, void *, int, void *), "")
    ROW("clock_gettime", (int, void *), "")
};
// clang-format on

// Each argument points to zeros, wherever it is taken for a pointer.
static void call_all_with(const volatile void *zeros)
{
    uintptr_t arguments[MOST_ARGUMENTS];
    for (size_t i = 0; i < MOST_ARGUMENTS; i++)
        arguments[i] = (uintptr_t)zeros + 256 * i;
    // A signal mask is replaced by a copy, and sigsuspend has nothing else to know the call by.
    for (const struct row *row = rows; row < rows + COUNT(rows); row++)
        if (!strstr(row->name, "sigsuspend"))
            call_mock(row->name, arguments, row->count, row->wide, strstr(row->what, "MASK"), PROT_NONE);

    arguments[0] = STDIN_FILENO;
    call_mock("mq_notify", arguments, 2, 2, false, PROT_NONE);

    // syscall() always reads a seventh word, which belongs to a caller that has passed fewer.
    for (long *number = (long[]){SYS_read, SYS_futex, SYS_getpid, SYS_clone, -1}; *number >= 0; number++) {
        arguments[0] = (uintptr_t)*number;
        call_mock("syscall", arguments, IN_REGISTERS, ~0U, false, PROT_READ);
    }
    say("called %s", COUNT(rows) > 100 ? "them all" : "too few");
}

static void without_cuda(void)
{
    call_all_with(page_map(PROT_READ | PROT_WRITE));
}

static void on_free_managed_memory(void)
{
    gpu_start();
    word *managed = memset((void *)gpu_managed(4096), 0, 4096);
    gpu_add(NULL, gpu_pinned_word(), 0);
    gpu_sync();
    call_all_with(managed);
}

// The mock driver gives a function for any name.
static void unknown_entry_point(void)
{
    __typeof__(&cuGetProcAddress) look_up = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2");
    void *function;
    REQUIRE(look_up(under_test = "cuLaunchNothing", &function, CUDA_VERSION, 0, NULL) == CUDA_SUCCESS);
    say("returned %d", (int)call(function, (uintptr_t[IN_REGISTERS]){0}, 0, PROT_NONE));

    int (*wide)(double, long, long, long, long, long, long, long, long, float);
    REQUIRE(look_up("cuLaunchWide", (void **)&wide, CUDA_VERSION, 0, NULL) == CUDA_SUCCESS);
    say("digits %d", wide(1, 2, 3, 4, 5, 6, 7, 8, 9, 3));
}

int main(int argc, char **argv)
{
    static const struct program_case cases[] = {CASE(without_cuda), CASE(on_free_managed_memory),
                                                CASE(unknown_entry_point)};
    return program_run(cases, COUNT(cases), argc, argv);
}

#else

int main(void)
{
    return 1;
}

#endif
