sources += files(
  'compile.c',
  'dot.c',
  'execute.c',
  'files.c',
  'firmware.c',
  'jit.c',
  'link.c',
  'loaded.c',
  'object.c',
  'payoff.c',
  'pipeline.c',
  'profile.c',
  'run.c',
  'self_test.c',
  'variable_values.c',
)
sources += embedded_runtime
