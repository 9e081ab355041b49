sources += files(
  'api.c',
  'function.c',
  'inspect.c',
  'prim.c',
  'state.c',
)
