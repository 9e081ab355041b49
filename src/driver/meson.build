sources += files(
  'compile.c',
  'dot.c',
  'execute.c',
  'files.c',
  'firmware.c',
  'jit.c',
  'link.c',
  'object.c',
  'pipeline.c',
  'profile.c',
  'run.c',
  'self_test.c',
  'variable_values.c',
)
sources += embedded_runtime
