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

test('sim', executable('sim_test', 'sim_test.c', 'thrust_test.c', dependencies: test_support), timeout: 600)
