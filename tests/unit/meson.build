# These hold umguard's own declarations of the driver to the toolkit's, by compiling.
if cuda_headers.found()
  static_library('abi', 'abi.c', include_directories: top, dependencies: cuda_headers)
  if add_languages('cpp', native: false, required: false)
    static_library('signatures', 'signatures.cpp', include_directories: top, dependencies: cuda_headers,
      override_options: 'cpp_std=c++17')
  endif
endif

# This needs a libc that has every function which umguard hooks.
if cc.has_function('arc4random_buf')
  static_library('libc_signatures', 'libc_signatures.c', include_directories: top,
    c_args: ['-O2', '-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2', '-U_FILE_OFFSET_BITS'])
endif

mpich = dependency('mpich', required: false, include_type: 'system')
if mpich.found() and add_languages('cpp', native: false, required: false)
  static_library('mpi_signatures', 'mpi_signatures.cpp', include_directories: top, cpp_args: '-DMPICH_SKIP_MPICXX',
    dependencies: mpich.partial_dependency(compile_args: true), override_options: 'cpp_std=c++17')
endif

test('pool',
  executable('pool_test', base_sources, 'pool_test.c', dependencies: test_support, override_options: 'b_sanitize=none'))

# A cross build has no sanitizer runtime to count on.
if meson.is_cross_build()
  subdir_done()
endif

sanitize = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
test('unit',
  executable('unit_test', base_sources, model_sources, gate_sources, arena_source, 'unit.c', 'world.c', 'containers_test.c',
    'model_test.c', 'judge_test.c', 'graph_test.c', 'arena_test.c', 'pages_test.c', 'choice_test.c',
    'layers_test.c', 'budget_test.c', 'cover_test.c', '../../shim/report/cover.c',
    c_args: sanitize, link_args: sanitize + ['-Wl,--wrap=pool_take,--wrap=pool_give,--wrap=system_call'], dependencies: test_support,
    override_options: 'b_sanitize=none'),
  timeout: 300)
