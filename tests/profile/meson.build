sources = ['traffic_test.c', 'header_test.c', traffic_source]
if nvcc.found()
  object = custom_target(input: 'scenes.cu', output: 'scenes.o', depfile: 'scenes.d',
    command: [cuda_compile, '-Xcompiler', '-fno-builtin,-U_FORTIFY_SOURCE'])
  executable('scenes', object, dependencies: runtimes[''], link_language: 'c')
  sources += ['profiled.c', 'profile_test.c', 'output_test.c', 'where_test.c', '../examples/expect.c']
endif

# The header as each kind of program meets it.
executable('ask-pie', 'ask.c', c_args: [strict, '-pedantic'], include_directories: top, pie: true,
  override_options: 'c_std=c89')
executable('ask-no-pie', 'ask.c', c_args: [strict, '-fno-pie'], link_args: '-no-pie', include_directories: top)

test('profile', executable('profile_test', sources, dependencies: [test_support, jansson]), timeout: 600)
