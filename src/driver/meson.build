sources += files(
  'execute.c',
  'run.c',
)
