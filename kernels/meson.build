# Each example is built as NAME-bug and NAME-fixed. With -static it links the runtime as plain nvcc does, and then needs
# a real GPU.
if not nvcc.found()
  subdir_done()
endif

# C is built as plain nvcc -g builds CUDA, whatever the build type, so that each touch stays on its own line.
unoptimized = ['-g', '-O0']
recorder = static_library('recorder', 'recorder.c', c_args: [strict, unoptimized])

# An installation needs none of these.
wanted = not get_option('tests').disabled()

per_thread = ['--default-stream', 'per-thread']
examples = {
  'missing_sync': {},
  'missing_sync-per-thread': {'source': 'missing_sync', 'flags': per_thread},
  'c_module': {'link_with': recorder},
  'texture': {},
  'texture-per-thread': {'source': 'texture', 'flags': per_thread},
  'bystander': {},
  'late_allocation': {},
  'staging': {},
  'two_streams': {},
}
if fs.exists(cuda_root / 'include/cublas_v2.h') and not meson.is_cross_build()
  examples += {'cublas': {'link_args': '-l:libcublas.so.13'}}
endif

runtimes = {'': cudart_shared, '-static': cudart_static}
if meson.is_cross_build()
  # The toolkit's libraries are for the build machine.
  runtimes = {'': declare_dependency(link_with: sim_runtime, dependencies: libdl, link_args: '-lstdc++')}
endif

example_programs = []
foreach version, define : {'bug': [], 'fixed': ['-DFIXED']}
  foreach name, example : examples
    object = custom_target(input: example.get('source', name) + '.cu', output: f'@name@-@version@.o',
      depfile: f'@name@-@version@.d', command: [cuda_compile, define, example.get('flags', [])])
    foreach linkage, runtime : runtimes
      example_programs += executable(f'@name@@linkage@-@version@', object, dependencies: runtime, link_language: 'c',
        link_with: example.get('link_with', []), link_args: example.get('link_args', []), build_by_default: wanted)
    endforeach
  endforeach

  example_programs += executable('driver_api-' + version, 'driver_api.c', c_args: [strict, define, unoptimized],
    include_directories: top, dependencies: [cuda_driver, libdl], build_by_default: wanted)
endforeach

object = custom_target(input: 'touches.cu', output: 'touches.o', depfile: 'touches.d',
  command: [cuda_compile, '-Xcompiler', '-fno-builtin,-U_FORTIFY_SOURCE'])
example_programs += executable('touches', object, dependencies: runtimes[''], link_language: 'c',
  build_by_default: wanted)

# What tests/examples runs, for a build with no tests.
alias_target('examples', example_programs)

subdir('bench')

# These are correct. They are for `umguard profile`, umguard.h and `umguard syncs`.
foreach name : ['traffic', 'where', 'heat']
  object = custom_target(input: name + '.cu', output: name + '.o', depfile: name + '.d', command: cuda_compile)
  foreach linkage, runtime : runtimes
    executable(name + linkage, object, dependencies: runtime, link_language: 'c', build_by_default: wanted)
  endforeach
endforeach

has_fortran = wanted and add_languages('fortran', native: false, required: false)
if has_fortran
  object = custom_target(input: 'early_sum_kernel.cu', output: 'early_sum_kernel.o', depfile: 'early_sum_kernel.d',
    command: cuda_compile)
  foreach version, define : {'bug': [], 'fixed': ['-DFIXED']}
    # With libgfortran inside, it runs on a GPU machine that has no Fortran.
    executable('early_sum-' + version, 'early_sum.F90', '../shim/include/umguard.f90', object,
      fortran_args: [define, '-g', '-O0'], dependencies: runtimes[''], link_language: 'fortran',
      link_args: '-static-libgfortran')
  endforeach
endif
