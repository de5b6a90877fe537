if not nvcc.found()
  subdir_done()
endif

executable('scenarios', 'scenario.c', 'machine.c', 'pages.c', 'schedule.c', 'transfers.c', 'graphs.c', 'scale.c',
  'cost.c', 'host_tables.c', 'later.c', 'pageable.c', 'patches.c', 'pauses.c', 'pinned.c', 'sight.c', 'subscriber.c',
  'tool.c', 'uvm.c', 'values.c',
  include_directories: top, dependencies: [cuda_driver, threads, libdl], export_dynamic: true)
subdir('counted')

foreach name, flags : {'runtime': [], 'runtime-per-thread': ['--default-stream', 'per-thread']}
  object = custom_target(input: 'runtime.cu', output: name + '.o', depfile: name + '.d', command: [cuda_compile, flags])
  executable(name, object, dependencies: runtimes[''], link_language: 'c')
endforeach

uses = custom_target(input: 'uses.cu', output: 'uses.o', depfile: 'uses.d', command: cuda_compile)
executable('uses', uses, dependencies: runtimes[''], link_language: 'c')

thrust = custom_target(input: 'thrust.cu', output: 'thrust.o', depfile: 'thrust.d', command: cuda_compile)
executable('thrust', thrust, dependencies: runtimes[''], link_language: 'c')

executable('runtime_calls', 'runtime_calls.c', include_directories: top, dependencies: [runtimes[''], cuda_headers])
executable('by_soname', 'by_soname.c', include_directories: top, dependencies: libdl)

# Programs that are linked in ways which could lead past the simulated runtime.
nothing = '../command/programs/nothing.c'
keep = '-Wl,--no-as-needed'
executable('tables-beside-runtime', nothing, 'tables.c', dependencies: cuda_driver, link_with: sim_runtime,
  link_args: [keep, sim_runtime.full_path()])
tables = shared_library('tables', 'tables.c', dependencies: cuda_driver)
executable('tables-in-library', nothing, link_with: tables, link_args: [keep, tables.full_path()],
  dependencies: cuda_driver)
later_runtime = shared_library('cudart', nothing, soversion: '99')
executable('later_major', nothing, link_with: later_runtime, link_args: [keep, later_runtime.full_path()])
if not meson.is_cross_build()
  executable('runtime_calls-rpath', 'runtime_calls.c', include_directories: top, dependencies: cuda_headers,
    link_args: ['-Wl,--disable-new-dtags', cuda_libdir / 'libcudart.so.13'], build_rpath: cuda_libdir)
endif

test('sim', executable('sim_test', 'sim_test.c', 'linking_test.c', 'thrust_test.c', dependencies: test_support),
  timeout: 600)
