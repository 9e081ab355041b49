sources += files(
  'compile.c',
  'execute.c',
  'files.c',
  'jit.c',
  'object.c',
  'profile.c',
  'run.c',
)
