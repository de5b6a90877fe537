// `--patch` and `--format=patch`. Each diff is applied with git and with patch, and the files that result are compared.
#include <inttypes.h>

#include "tests/python/python.h"
#include "tests/syncs/examine.h"
#include "tools/umguard/common/hash.h"

#define SYNC "cudaDeviceSynchronize()"

static void need_tools(void)
{
    need_program("git");
    need_program("patch");
}

TestSuite(patch, .init = need_tools);

// What is left of a file in which every line with "ynchronize" or "fence" has been found removable.
static const char *patched(const char *name, const char *text)
{
    const char *path = scratch_file(name, text);
    json_t *sites = json_array();
    char *rest = (char *)format("%s", text);
    for (int number = 1; rest; number++) {
        const char *line = strsep(&rest, "\n");
        if (strcasestr(line, "synchronize") || strstr(line, "fence"))
            json_array_append_new(sites, json_pack("{ss ss ss ss si si si sb s{}}", "place",
                                                   format("%s:%d", name, number), "file", path, "file_hash",
                                                   format("%016" PRIx64, hash_text(text)), "verdict", "removable",
                                                   "count", 1, "nanoseconds", 0, "idle_nanoseconds", 0, "only_syncs",
                                                   strstr(line, ".synchronize") || strstr(line, "Kokkos"), "callers"));
    }
    const char *record = scratch_file(
        "syncs.json",
        json_dumps(json_pack("{si ss ss so}", "version", 1, "type", "syncs", "run", "a", "sites", sites), 0));
    const char *script =
        "cd \"$1\"; \"$2\" report --format=patch --source-root=. \"$3\" >diff; "
        "if test -s diff; then patch -s -F0 -p1 -o by-patch <diff; git apply diff; cmp by-patch \"$4\"; fi; cat \"$4\"";
    return SHELL(script, scratch_path(""), UMGUARD, record, path);
}

Test(patch, deletes_a_statement_that_only_syncs)
{
    for (const char *const *line =
             ARGS(SYNC ";", "(void)" SYNC "; // wait", "CHECK(" SYNC ");",
                  "checkCudaErrors( cudaStreamSynchronize( streams[i % 2] ) );",
                  "gpuErrchk(cudaEventSynchronize(job->done));",
                  "CUDA_CHECK(cudaStreamSynchronize(s[i - 1]), \"a ) text\");", "/* why */ ::cuCtxSynchronize();",
                  "Kokkos::fence(\"step\");", "at::cuda::getCurrentCUDAStream().synchronize();",
                  "cudaStreamSynchronize((cudaStream_t)stream);", "cudaStreamSynchronize(stream.get());",
                  "CUDACHECK(" SYNC ")", "assert(" SYNC " == cudaSuccess);", "cudaStreamSynchronize(all[(i + 1) % 2]);",
                  "cudaStreamSynchronize(all.back());", "cudaStreamSynchronize(static_cast<cudaStream_t>(s));");
         *line; line++)
        cr_expect_str_eq(patched("a.cu", format("{\n    f();\n    %s\n}\n", *line)), "{\n    f();\n}\n", "%s", *line);
    for (const char *const *line = ARGS("torch.cuda.synchronize()", "torch.cuda.synchronize(device=0)  # wait",
                                        "torch.cuda.current_stream().synchronize()", "self.events[i].synchronize()",
                                        "cp.cuda.Device(0).synchronize()", "assert driver.cuCtxSynchronize() == 0");
         *line; line++)
        cr_expect_str_eq(patched("a.py", format("f()\n%s\ng()\n", *line)), "f()\ng()\n", "%s", *line);
}

Test(patch, leaves_a_line_that_does_more_or_belongs_to_another)
{
    for (const char *const *lines =
             ARGS("error = " SYNC ";", "return " SYNC ";", "f(); " SYNC ";", SYNC "; f();", "if (x) " SYNC ";",
                  "record(" SYNC ");", "cudaStreamSynchronize(streams[i++]);", "cudaStreamSynchronize(streams[--i]);",
                  "cudaStreamSynchronize(next_stream());", "cudaStreamSynchronize(s = t);", "CHECK(" SYNC ", f());",
                  "if (x)\n" SYNC ";", "if (x) // ;\n\n" SYNC ";", "else\n#ifdef A\n" SYNC ";\n#endif",
                  "label:\n" SYNC ";", "#pragma omp single\n" SYNC ";", SYNC "; /* open\n*/", "/* open\n*/ " SYNC ";",
                  SYNC "; }", "f(R\"(\n;\n" SYNC ";\n)\");", "CHECK(\n" SYNC ");", "#define A \\\n" SYNC ";",
                  "queue.pop().synchronize();", "return ::" SYNC ";", "STEP_AND_SYNCHRONIZE();", "synchronize();",
                  "checkpoint(" SYNC ");", "#if A\nif (x)\n#else\nf();\n#endif\n" SYNC ";",
                  "if (x)\n#if A\nf();\n#else\n" SYNC ";\n#endif");
         *lines; lines++) {
        const char *text = format("{\n%s\n}\n", *lines);
        cr_expect_str_eq(patched("a.cu", text), text, "%s", *lines);
    }
    for (const char *const *lines =
             ARGS("if x: s.synchronize()", "s.synchronize(); t = now()", "f(\ns.synchronize()\n)",
                  "x = s.synchronize()", "x = \\\ns.synchronize()", "s.record_event().synchronize()",
                  "'''\ns.synchronize()\n'''", "events.pop(0).synchronize()", "return s.synchronize()");
         *lines; lines++) {
        const char *text = format("f()\n%s\n", *lines);
        cr_expect_str_eq(patched("a.py", text), text, "%s", *lines);
    }
}

Test(patch, deletes_a_sync_in_a_branch_of_the_preprocessor)
{
    cr_expect_str_eq(patched("a.cu", "{\n#if HIP\nf();\n#else\n" SYNC ";\n#endif\n" SYNC ";\n}\n"),
                     "{\n#if HIP\nf();\n#else\n#endif\n}\n");
}

Test(patch, leaves_no_python_block_empty)
{
    cr_expect_str_eq(patched("a.py",
                             "if x:  # why\n\ts.synchronize()\n\t# "
                             "note\n\tt.synchronize()\nelse:\n\ts.synchronize()\n\tf()\ndef g():\n\ts.synchronize()"),
                     "if x:  # why\n\t# note\n\tpass\nelse:\n\tf()\ndef g():\n\tpass");
}

Test(patch, keeps_a_files_bytes_and_takes_any_name)
{
    cr_expect_str_eq(patched("a b\"\xc3\xa9.cu", "\xef\xbb\xbf{ // \xe9\r\n" SYNC ";\r\n}"),
                     "\xef\xbb\xbf{ // \xe9\r\n}");
    cr_expect_str_eq(patched("a.py", "if x:\r\n  s.synchronize()\r\n"), "if x:\r\n  pass\r\n");
    cr_expect_str_eq(patched("a.py", "s.synchronize()\n"), "");
    for (const char *gap = ""; strlen(gap) < 9 * strlen("f();\n"); gap = format("%sf();\n", gap))
        cr_expect_str_eq(patched("a.c", format("{\n" SYNC ";\n%s" SYNC ";\n%s" SYNC ";\n}\n", gap, gap)),
                         format("{\n%s%s}\n", gap, gap));
}

Test(patch, of_the_example_applies_to_the_checkout)
{
    const char *diff = scratch_path("heat.diff");
    struct outcome outcome = RUN_ON(test_device(), UMGUARD, "syncs", format("--patch=%s", diff),
                                    format("--source-root=%s", source_path("")), build_path("kernels/heat"), "1");
    EXPECT_STATUS(outcome, 0);
    EXPECT_IN(outcome.err, "the patch deletes 3 lines");
    const char *left = SHELL("patch -s -d \"$1\" -p1 -o - <\"$2\"", source_path(""), diff);
    cr_expect_eq(count_of(left, SYNC), 1, "%s", left);
    EXPECT_IN(left, "CHECK(" SYNC ");\n        if (!(0 < *peak");
}

Test(patch, of_a_python_run_goes_to_stdout_and_says_what_it_leaves)
{
    const char *text = "import gpu, library, os, time\n"
                       "gpu.launch()\n"
                       "gpu.driver.cuCtxSynchronize()\n"
                       "gpu.launch()\n"
                       "library.synchronize()\n"
                       "gpu.launch()\n"
                       "gpu.driver.cuCtxSynchronize()\n"
                       "time.time()\n"
                       "gpu.launch()\n"
                       "gpu.driver.cuStreamSynchronize(None)\n"
                       "print('no newline', end='')\n"
                       "assert 'FAIL' not in os.environ\n";
    const char *script =
        "cd \"$1\"; git init -q; mkdir site-packages src; printf %s \"$2\" >src/app.py; "
        "printf 'import gpu\\ndef synchronize(): gpu.driver.cuCtxSynchronize()\\n' >site-packages/library.py";
    SHELL(script, scratch_path(""), text);
    const char *run =
        format("cd %s; PYTHONPATH=%s:../site-packages %s syncs --json=../syncs$FAIL.json --patch %s -B app.py",
               scratch_path("src"), program(""), UMGUARD, *pythons(true, "ctypes"));
    struct outcome outcome = RUN_ON(test_device(), "sh", "-c", format("%s >../diff", run));
    EXPECT_IN(outcome.err, "leaves app.py:5: it calls a library, which may do more than sync");
    EXPECT_IN(outcome.err, "leaves app.py:7: a timing may depend on it");
    struct outcome failed = RUN_ON(test_device(), "env", "FAIL=1", "sh", "-c", run);
    EXPECT_IN(failed.err, "no patch is written for a run that failed");
    cr_expect_str_eq(failed.out, "no newline");

    EXPECT_IN(SHELL("cd \"$1\"; git apply diff; cat src/app.py", scratch_path("")),
              "time\ngpu.launch()\ngpu.launch()\nlibrary");
    struct outcome stale = RUN(UMGUARD, "report", "--format=patch", format("--source-root=%s", scratch_path("")),
                               scratch_path("syncs.json"));
    EXPECT_IN(stale.err, "leaves app.py:3: its file may have changed");
    cr_expect_str_empty(stale.out);
}
