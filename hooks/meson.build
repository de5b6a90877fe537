hook_sources = files(
  'buffers.c', 'clocks.c', 'driver.c', 'exports.c', 'imports.c', 'jumps.c', 'kept.c', 'keyless.c', 'libc.c', 'loading.c',
  'lookup.c', 'memory.c', 'mpi.c', 'optional.c', 'print.c', 'process.c', 'redirects.c', 'signals.c', 'staging.c',
  'syscall.c', 'threads.c', 'where.c')
