if not cuda_headers.found()
  subdir_done()
endif

player_sources = files('player/bytes.c', 'player/callbacks.c', 'player/copies.c', 'player/jumps.c', 'player/kernels.c',
  'player/memory.c', 'player/objects.c', 'player/player.c', 'player/pointers.c', 'player/streams.c')
player_needs = {'include_directories': top, 'dependencies': [cuda_driver, threads, libdl, fast_reports]}
# Tests look for a step's own frame in reports.
player_flags = ['-fno-optimize-sibling-calls']
player = executable('player', player_sources, c_args: player_flags, kwargs: player_needs)
executable('player-per-thread', player_sources, c_args: player_flags + '-DCUDA_API_PER_THREAD_DEFAULT_STREAM',
  kwargs: player_needs)
executable('player-variables', 'player/variables.c', objects: player.extract_objects(player_sources),
  kwargs: player_needs)

executable('queries', 'queries.c', dependencies: cuda_driver)

test('rules', executable('rules_test', 'play.c', 'trace.c', 'advice_test.c', 'attach_test.c', 'callbacks_test.c',
  'conformance_test.c', 'copies_test.c', 'jumps_test.c', 'links_test.c', 'ordering_test.c', 'queries_test.c',
  'runs_test.c', 'unknown_test.c', 'variables_test.c', dependencies: test_support), timeout: 900)
test('differential', executable('differential_test', 'play.c', 'program.c', 'seeds.c', 'differential_test.c',
  dependencies: test_support), timeout: 900)
test('differential-pinned', executable('differential_pinned_test', 'play.c', 'seeds.c', 'oracle.c', 'copy_program.c',
  'pinned_differential_test.c', dependencies: test_support), timeout: 900)
test('differential-share', executable('differential_share_test', 'play.c', 'seeds.c', 'program.c',
  'share_differential_test.c', dependencies: test_support), timeout: 900)
test('repair', executable('repair_test', 'play.c', 'program.c', 'seeds.c', 'repair.c', 'repair_test.c',
  dependencies: [test_support, jansson]), timeout: 900)
test('report-kinds', executable('report_kinds_test', 'kinds_test.c', '../command/command.c', dependencies: [test_support, jansson]),
  timeout: 300)
