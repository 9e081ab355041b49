sources += files(
  'build.c',
  'dim.c',
  'dtype.c',
  'error.c',
  'function.c',
  'graph.c',
  'interpreter.c',
  'interpreter_elementwise.c',
  'interpreter_tensor.c',
  'region.c',
  'rewrite.c',
  'shape.c',
)
