per_thread_sources = files('stream_calls.c', 'transfer_calls.c', 'value_calls.c')

unsupported = custom_target('unsupported.c', output: 'unsupported.c', capture: true, depend_files: list_entries,
  command: [list_unsupported, 'driver', files('other_names'), interop_header, cc.cmd_array(), cuda_includes])

sim_driver_sources = [per_thread_sources, unsupported, files(
  'access.c', 'array.c', 'base.c', 'capture.c', 'context.c', 'device_calls.c', 'edges.c', 'event.c',
  'function_calls.c', 'graph.c', 'graph_calls.c', 'graphics.c', 'hint.c', 'host_tables.c', 'loaded.c', 'lookup.c',
  'machine.c', 'memory.c', 'memory_calls.c', 'module.c', 'old_calls.c', 'order.c', 'pages.c', 'patch.c', 'pause.c',
  'pool.c', 'private_tables.c', 'profiler_calls.c', 'schedule.c', 'sight.c', 'stream.c', 'subscriber.c', 'task.c',
  'transfer.c', 'uses.c', 'uvm.c', 'value.c', 'waiters.c')]

sim_driver_per_thread = static_library('per_thread', per_thread_sources, include_directories: top,
  c_args: sim_flags + '-DCUDA_API_PER_THREAD_DEFAULT_STREAM', dependencies: cuda_headers)
