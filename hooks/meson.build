hook_sources = files(
  'async_io.c', 'buffers.c', 'driver.c', 'exports.c', 'imports.c', 'libc.c', 'lookup.c', 'masks.c', 'memory.c', 'mpi.c',
  'optional.c', 'plugins.c', 'print.c', 'process.c', 'redirects.c', 'signals.c', 'staging.c', 'threads.c', 'timers.c',
  'unknown.c', 'where.c')
