if not cuda_headers.found()
  subdir_done()
endif

programs = []
foreach name : ['io', 'retries']
  programs += executable(name, 'programs' / name + '.c', dependencies: gpu)
endforeach
foreach name : ['unseen']
  programs += executable(name, 'programs' / name + '.c', kwargs: exact_calls)
endforeach

if add_languages('fortran', native: false, required: false)
  programs += executable('fortran', 'programs/fortran.f90', link_with: gpu_library, link_language: 'fortran',
    link_args: '-static-libgfortran')
else
  left_out += 'fortran'
endif

test('io',
  executable('io_test', 'io_test.c', 'unseen_test.c', 'retries_test.c',
    c_args: ['-DSUITE="io"', left_out_flag.format(' '.join(left_out))], dependencies: trials),
  args: mostly_waiting, depends: programs, timeout: 900)
