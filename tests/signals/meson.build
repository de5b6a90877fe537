if not cuda_headers.found()
  subdir_done()
endif

programs = []
foreach name : ['handlers', 'masks', 'crashes', 'rare_masks', 'interruptions', 'delays', 'jumps']
  programs += executable(name, 'programs' / name + '.c', dependencies: gpu)
endforeach

test('signals',
  executable('signals_test', 'signals_test.c', 'rare_masks_test.c', 'interruptions_test.c', 'delays_test.c',
    'jumps_test.c', c_args: ['-DSUITE="signals"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  depends: programs, timeout: 900)
