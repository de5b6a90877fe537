# With all that they need, so that their tests can build them alone.
report_sources = options_source + text_sources + signal_sources + stack_sources + files(
  'counts.c', 'cover.c', 'diagnosis.c', 'dialect.c', 'edits.c', 'fix.c', 'gaps.c', 'json.c', 'notice.c', 'output.c',
  'path_pattern.c', 'print.c', 'race.c', 'record.c', 'report.c', 'suppressions.c', 'tally.c', 'turn.c', 'workers.c')
