sources += files(
  'build.c',
  'dim.c',
  'dtype.c',
  'error.c',
  'function.c',
  'graph.c',
  'region.c',
  'rewrite.c',
  'shape.c',
)
