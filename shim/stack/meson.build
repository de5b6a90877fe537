stack_sources = files(
  'frames.c', 'holder.c', 'loader_lock.c', 'match.c', 'modules.c', 'names.c', 'origin.c', 'python.c', 'recent.c',
  'source_line.c', 'stack.c', 'symbols.c', 'unit_ranges.c', 'unwind.c')
report_deps = [threads, libdl]
# The library's own copy of the unwinder; unwind.c says why.
report_link_args = ['-static-libgcc']

# Two archives that come with gcc. Each is used only if it links into a shared library against this libc: Debian's do
# not against an older glibc. Without them, stacks have no files and lines, or keep their mangled names.
foreach archive : [
  ['libbacktrace.a', 'backtrace_create_state', 'backtrace_pcinfo', 'HAVE_LIBBACKTRACE', ['-Wl,--wrap=backtrace_qsort']],
  ['libsupc++.a', '__gcclibcxx_demangle_callback', '__cxa_demangle', 'HAVE_DEMANGLER', []],
]
  probe = 'void @0@(void), @1@(void); void probe(void); void probe(void) { @0@(); @1@(); }'.format(archive[1], archive[2])
  library = '-l:' + archive[0]
  if cc.links(probe, args: ['-shared', '-fPIC', '-Wl,-z,defs', library], name: archive[0])
    report_deps += declare_dependency(compile_args: '-D' + archive[3], link_args: [library] + archive[4])
    report_link_args += '-Wl,--exclude-libs,' + archive[0]
  endif
endforeach
