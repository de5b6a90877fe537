if not cuda_headers.found()
  subdir_done()
endif

gpu_sources = files('programs/gpu.c', 'programs/program.c')
gpu_needs = [cuda_headers, threads, libdl, cc.find_library('m')]
gpu_library = static_library('gpu', gpu_sources, include_directories: top, dependencies: gpu_needs, pic: true)
gpu = declare_dependency(include_directories: top, link_with: gpu_library, dependencies: gpu_needs)

programs = [shared_module('gpu', link_whole: gpu_library, dependencies: gpu_needs)]
foreach name : ['progress', 'handlers', 'masks', 'crashes', 'io', 'waiting', 'lifecycle', 'shortage', 'soak', 'daemon']
  programs += executable(name, 'programs' / name + '.c', dependencies: gpu)
endforeach
foreach name : ['pinned', 'edges', 'share', 'service', 'unseen', 'harmless', 'portable', 'coroutines']
  programs += executable(name, 'programs' / name + '.c', c_args: ['-fno-builtin', '-fno-optimize-sibling-calls'],
    dependencies: [gpu, cuda_driver, fast_reports])
endforeach
programs += shared_module('slow_constructor', 'programs/slow_constructor.c')
programs += shared_module('busy_gpu', 'hosts/busy_gpu.c', dependencies: gpu)
programs += executable('c_host', 'hosts/c_host.c', dependencies: gpu)

# What this machine cannot build. The tests that need it skip.
left_out = []

if add_languages('cpp', native: false, required: false)
  programs += executable('cxx', 'programs/cxx.cpp', dependencies: gpu)
  programs += shared_module('throwing_plugin', 'hosts/throwing_plugin.cpp')
else
  left_out += ['cxx', 'libthrowing_plugin.so']
endif

if add_languages('fortran', native: false, required: false)
  programs += executable('fortran', 'programs/fortran.f90', link_with: gpu_library, link_language: 'fortran',
    link_args: '-static-libgfortran')
else
  left_out += 'fortran'
endif

javac = find_program('javac', required: false)
if javac.found()
  jdk = fs.parent(fs.parent(run_command('realpath', javac.full_path(), check: true).stdout().strip()))
  jni = ['-isystem', jdk / 'include', '-isystem', jdk / 'include/linux']
endif
if javac.found() and cc.has_header('jni.h', args: jni)
  programs += shared_module('jvm_native', 'hosts/jvm_native.c', c_args: jni, dependencies: gpu)
  programs += custom_target('JvmHost.class', input: 'hosts/JvmHost.java', output: 'JvmHost.class',
    command: [javac, '--release', '11', '-d', '@OUTDIR@', '@INPUT@'], build_by_default: true)
else
  left_out += 'libjvm_native.so'
endif

foreach name, package : {'mpich_host': 'mpich', 'openmpi_host': 'ompi-c'}
  mpi = dependency(package, required: false, include_type: 'system')
  if mpi.found()
    programs += executable(name, 'hosts/mpi_host.c', dependencies: [gpu, mpi])
  else
    left_out += name
  endif
endforeach

if get_option('b_sanitize') == 'none' and cc.has_multi_link_arguments('-fsanitize=address')
  programs += executable('asan_host', 'hosts/asan_host.c', c_args: '-fsanitize=address',
    link_args: '-fsanitize=address', dependencies: gpu)
else
  left_out += 'asan_host'
endif

if get_option('b_sanitize') == 'none' and cc.has_multi_link_arguments('-fsanitize=thread')
  # ThreadSanitizer calls functions that umguard exports before it is ready to run instrumented code.
  too_early = []
  instrumented = []
  foreach source : library_sources
    if fs.name(source) in ['keyless.c', 'libc.c', 'lookup.c', 'optional.c', 'symbols.c'] and source not in stack_sources
      too_early += source
    else
      instrumented += source
    endif
  endforeach
  programs += shared_module('umguard_tsan', instrumented, objects: libumguard.extract_objects(too_early),
    c_args: library_args + '-fsanitize=thread', include_directories: top, dependencies: library_deps,
    link_args: library_link_args + '-fsanitize=thread', gnu_symbol_visibility: 'hidden')
  # Not instrumented, since the program's touches race with its kernels on purpose.
  programs += executable('tsan_host', 'hosts/tsan_host.c', link_args: ['-Wl,--no-as-needed', '-fsanitize=thread'],
    dependencies: gpu)
  programs += executable('static_tsan_host', 'hosts/tsan_host.c', export_dynamic: true,
    link_args: ['-fsanitize=thread'] + cc.get_supported_link_arguments('-static-libtsan'), dependencies: gpu)
else
  left_out += ['tsan_host', 'static_tsan_host']
endif

suites = {
  'production': ['test_progress.c', 'test_signals.c', 'test_io.c', 'test_waiting.c', 'test_lifecycle.c',
    'test_shortage.c', 'test_hosts.c', 'test_harmless.c', 'test_portable.c', 'test_daemon.c',
    'test_coroutines.c'],
  'pinned': ['test_pinned.c', 'test_edges.c'],
  'service': ['test_share.c', 'test_service.c'],
  'foreign': ['test_foreign.c'],
  'unseen': ['test_unseen.c'],
}
foreach name, sources : suites
  test(name,
    executable('test_' + name, 'trial.c', sources, c_args: '-DLEFT_OUT=" @0@ "'.format(' '.join(left_out)),
      dependencies: test_support),
    # Most cases spend their time waiting for a slow kernel.
    args: '--jobs=6', depends: programs, timeout: 900)
endforeach
