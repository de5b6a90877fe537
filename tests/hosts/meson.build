if not cuda_headers.found()
  subdir_done()
endif

programs = [shared_module('gpu', link_whole: gpu_library, dependencies: gpu_needs),
  executable('c_host', 'programs/c_host.c', dependencies: gpu)]

if add_languages('cpp', native: false, required: false)
  programs += shared_module('throwing_plugin', 'programs/throwing_plugin.cpp')
else
  left_out += 'libthrowing_plugin.so'
endif

javac = find_program('javac', required: false)
if javac.found()
  jdk = fs.parent(fs.parent(run_command('realpath', javac.full_path(), check: true).stdout().strip()))
  jni = ['-isystem', jdk / 'include', '-isystem', jdk / 'include/linux']
endif
if javac.found() and cc.has_header('jni.h', args: jni)
  programs += shared_module('jvm_native', 'programs/jvm_native.c', c_args: jni, dependencies: gpu)
  programs += custom_target('JvmHost.class', input: 'programs/JvmHost.java', output: 'JvmHost.class',
    command: [javac, '--release', '11', '-d', '@OUTDIR@', '@INPUT@'], build_by_default: true)
else
  left_out += 'libjvm_native.so'
endif

foreach name, package : {'mpich_host': 'mpich', 'openmpi_host': 'ompi-c'}
  mpi = dependency(package, required: false, include_type: 'system')
  if mpi.found()
    programs += executable(name, 'programs/mpi_host.c', dependencies: [gpu, mpi])
  else
    left_out += name
  endif
endforeach

if get_option('b_sanitize') == 'none' and cc.has_multi_link_arguments('-fsanitize=address')
  programs += executable('asan_host', 'programs/asan_host.c', c_args: '-fsanitize=address',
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
  programs += executable('tsan_host', 'programs/tsan_host.c', link_args: ['-Wl,--no-as-needed', '-fsanitize=thread'],
    dependencies: gpu)
  programs += executable('static_tsan_host', 'programs/tsan_host.c', export_dynamic: true,
    link_args: ['-fsanitize=thread'] + cc.get_supported_link_arguments('-static-libtsan'), dependencies: gpu)
else
  left_out += ['tsan_host', 'static_tsan_host']
endif

test('hosts',
  executable('hosts_test', 'hosts_test.c',
    c_args: ['-DSUITE="hosts"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  args: mostly_waiting, depends: programs, timeout: 900)
