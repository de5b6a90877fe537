if not cuda_headers.found()
  subdir_done()
endif

executable('player', 'programs/player.c', kwargs: exact_calls)

test('differential-streams',
  executable('differential_streams_test', 'differential_test.c', 'flags.c', 'generator.c', 'oracle.c', 'order.c',
    'playback.c', 'script.c', 'verdict.c', '../rules/seeds.c', '../command/command.c',
    dependencies: [test_support, jansson]),
  timeout: 900)
